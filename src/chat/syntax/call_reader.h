// Reads one tool call in any syntax.
#pragma once

#include "chat/syntax/scanner.h"
#include "chat/syntax/syntax.h"

typedef struct pt_read_call {
    const json_t *function; // One of the shape's tools.
    // A JSON object. Empty when the model is writing one itself, which can then be passed on as it
    // comes: the scanner is at its brace.
    pt_buffer arguments;
} pt_read_call;

// Reads from `name_open` on. After a failure the scanner is where the text went wrong. Free the
// arguments in any case. A `bare` call must be complete enough not to be an answer in JSON.
bool pt_read_tool_call(pt_scanner *scanner, const pt_reply_shape *shape, bool bare,
                       pt_read_call *call);
