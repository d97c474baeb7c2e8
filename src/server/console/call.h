// One request to the console, and the routes that take it.
#pragma once

#include "chat/openai/field.h"
#include "server/console/console.h"
#include "store/database.h"
#include "store/library/library.h"

typedef struct pt_call {
    pt_console *console;
    pt_exchange *exchange;
    pt_field body;        // For a route that takes JSON.
    int64_t id;           // For one whose '*' is a number.
    pt_database database; // Open, for one that asks for it.
    pt_error *error;
} pt_call;

// Gives the answer. NULL is a failure, unless it has answered the exchange itself.
typedef json_t *pt_call_handler(pt_call *call);

typedef struct pt_console_route {
    const char *method;
    const char *path;
    pt_call_handler *handle;
    const char *members; // Those that its JSON body may have, as in "model, goal"; or NULL.
    size_t max_bytes;    // Of a body that is not JSON.
    bool has_id;
    bool uses_database;
    void (*expect)(void *context, pt_exchange *exchange); // As in pt_route.
} pt_console_route;

void pt_call_answer(pt_console *console, const pt_console_route *route, pt_exchange *exchange);

// The answer of a route that has nothing to tell.
static inline json_t *pt_call_done(bool succeeded) {
    return succeeded ? json_object() : NULL;
}

// Each of these leaves its target alone when the body lacks the member.
bool pt_call_flag(const pt_call *call, const char *member, bool *flag);
bool pt_call_word(const pt_call *call, const char *member, const char *words, size_t *place);
bool pt_call_count(const pt_call *call, const char *member, int least, int most, size_t *count);

// The library's model that the body's "model" names.
bool pt_call_model(const pt_call *call, pt_library_entry *model);

// Each list ends with a route of zeros.
extern const pt_console_route pt_chat_routes[], pt_event_routes[], pt_lab_routes[],
    pt_measuring_routes[], pt_model_routes[], pt_reply_routes[], pt_settings_routes[];

// Checks the changes to a chat, whose model must be one of the library's that can chat.
bool pt_call_change_chat(const pt_call *call, json_t *chat, json_t *changes);
