// One turn of the built-in chat: a user's message, and the replies and tool results that answer it.
#pragma once

#include "chat/builtin/conversation.h"

// After this many replies that call tools, the model has to answer without them.
enum { PT_MAX_TOOL_ROUNDS = 4 };

typedef struct pt_turn {
    pt_span text; // With `replaces`, empty for the text that the message has.
    // 0, or the id of a user's message. It and those after it in the conversation as given make
    // way for this turn, but only once that has an answer to show for it.
    int64_t replaces;
    int64_t answers; // Instead of those two: the id of a message that pt_turn_post has stored.
    bool no_speculation;
    // Each function may be NULL.
    pt_part_sink *on_part;
    void (*on_message)(void *context, const json_t *message); // As soon as it is stored.
    void *context;
} pt_turn;

// A new message is stored before its reply starts, and a reply that `progress` stops keeps what it
// has. A message whose reply fails gets an "error", and later turns leave it out.
bool pt_turn_take(pt_runner *runner, const pt_database *database, json_t *conversation,
                  const pt_turn *turn, const pt_progress *progress, pt_error *error);

// Stores the message of a turn that may have to wait, and gives it. The conversation owns it.
const json_t *pt_turn_post(const pt_database *database, json_t *conversation, pt_span text,
                           pt_error *error);

// The message that began the last turn, or NULL.
const json_t *pt_turn_last(const json_t *conversation);
