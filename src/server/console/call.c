#include "server/console/call.h"

#include <stdlib.h>

// Jansson's own message would quote the body, which may hold a token.
static bool read_body(pt_call *call, const char *members) {
    pt_span text = pt_buffer_span(&call->exchange->body);
    json_t *body = call->body.value =
        json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(body))
        return PT_REFUSE(call->error, PT_CAUSE_REQUEST, "the body must be a JSON object");
    bool are_known = true;
    for (void *at = json_object_iter(body); are_known && at; at = json_object_iter_next(body, at)) {
        pt_field name = {json_string(json_object_iter_key(at)), "member", call->body.asked,
                         call->error};
        are_known = pt_field_word(&name, members, NULL);
        json_decref(name.value);
    }
    return are_known;
}

static bool read_id(pt_call *call, const char *pattern) {
    const char *text = call->exchange->subpath;
    char *end;
    call->id = strtoll(text, &end, 10);
    return (call->id > 0 && strcmp(end, strchr(pattern, '*') + 1) == 0) ||
           PT_REFUSE(call->error, PT_CAUSE_NOT_FOUND, "nothing has the number '%.80s'", text);
}

void pt_call_answer(pt_console *console, const pt_console_route *route, pt_exchange *exchange) {
    pt_error error = {.message = "out of memory"}; // Jansson gives no other reason.
    pt_openai_request unused;                      // A field that is refused leaves its name there.
    pt_call call = {console, exchange, {.asked = &unused, .error = &error}, .error = &error};
    bool ready = (!route->has_id || read_id(&call, route->path)) &&
                 (!route->members || read_body(&call, route->members)) &&
                 (!route->uses_database || pt_database_open_usual(&call.database, &error));
    json_t *answer = ready ? route->handle(&call) : NULL;
    pt_database_close(&call.database);
    json_decref(call.body.value);
    if (answer)
        pt_exchange_answer_json(exchange, answer);
    else if (!exchange->answered)
        pt_exchange_fail(exchange, pt_failure_of(&error));
}

bool pt_call_flag(const pt_call *call, const char *member, bool *flag) {
    pt_field field = pt_field_member(&call->body, member);
    return !field.value || pt_field_flag(&field, flag);
}

bool pt_call_word(const pt_call *call, const char *member, const char *words, size_t *place) {
    pt_field field = pt_field_member(&call->body, member);
    return !field.value || pt_field_word(&field, words, place);
}

bool pt_call_count(const pt_call *call, const char *member, int least, int most, size_t *count) {
    pt_field field = pt_field_member(&call->body, member);
    return !field.value || pt_field_count(&field, least, most, count);
}

bool pt_call_model(const pt_call *call, pt_library_entry *model) {
    pt_field field = pt_field_member(&call->body, "model");
    const char *name;
    return pt_field_name(&field, &name) && pt_library_find(model, name, call->error);
}
