// A model's output, sorted as it streams into thinking, answer and tool calls.
#pragma once

#include "chat/request.h"

typedef enum pt_part_kind {
    PT_PART_THINKING,
    PT_PART_ANSWER,
    PT_PART_CALL,      // The whole name of the tool that a new call is to.
    PT_PART_ARGUMENTS, // More of that call's JSON object.
} pt_part_kind;

typedef struct pt_part {
    pt_part_kind kind;
    pt_span text;        // Valid UTF-8, and never empty.
    size_t call;         // For the last two kinds: which call, from 0,
    const char *call_id; // and its fresh id.
} pt_part;

typedef void pt_part_sink(void *context, const pt_part *part);

typedef struct pt_prompt pt_prompt;
typedef struct pt_reply pt_reply;

// `prompt` and `stops` must outlive the reply. With no prompt, all of it is answer.
pt_reply *pt_reply_create(const pt_prompt *prompt, const pt_stops *stops, pt_part_sink *sink,
                          void *context, pt_error *error);
void pt_reply_free(pt_reply *reply);

// Takes the next token's piece. False when the reply is over, as after a stop string, or has begun
// a strict call.
bool pt_reply_add(pt_reply *reply, pt_span piece, bool is_control);

// How many of the last bytes began a strict call; 0 if none has begun.
size_t pt_reply_strict_call(const pt_reply *reply);

// Forgets those bytes, and goes on as after the prompt's `call_opening`.
void pt_reply_restart_call(pt_reply *reply);

// Lets out what was held back, and gives the parts as an assistant's message (see pt_chat), which
// the caller releases. A call whose arguments were cut short has their text instead of an object.
json_t *pt_reply_finish(pt_reply *reply, pt_error *error);
