// What a front end asks of a model. A request owns nothing that it points to.
#pragma once

#include "base/json.h"
#include "engine/engine.h"

typedef enum pt_tool_choice { PT_TOOLS_AUTO, PT_TOOLS_NONE, PT_TOOLS_REQUIRED } pt_tool_choice;
typedef enum pt_thinking { PT_THINKING_DEFAULT, PT_THINKING_ON, PT_THINKING_OFF } pt_thinking;

// A conversation, in the shape that Hugging Face's templates take. A message has a "role" (system,
// user, assistant or tool) and a string "content". An assistant's may add "reasoning_content" and
// "tool_calls": [{"id", "type": "function", "function": {"name", "arguments": an object}}]. A
// tool's has "tool_call_id" and "name".
typedef struct pt_chat {
    json_t *messages;
    json_t *tools; // NULL, or [{"type": "function", "function": {"name", "parameters", ...}}].
    pt_tool_choice tool_choice;
    const char *required_tool; // With PT_TOOLS_REQUIRED; NULL for any.
    bool single_call;
    json_t *schema; // NULL, or the JSON Schema of the answer.
    pt_thinking thinking;
    json_t *variables; // NULL, or more for the template.
} pt_chat;

enum { PT_MAX_STOPS = 64, PT_MAX_STOP_BYTES = 256 };

typedef struct pt_stops {
    pt_span items[PT_MAX_STOPS]; // None is empty.
    size_t count;
} pt_stops;

typedef struct pt_request {
    const char *model; // As the command line takes it.
    // One of these three: a conversation to answer, or a text or its tokens to continue. The text
    // may name control tokens.
    pt_chat chat;
    pt_span text;
    pt_tokens tokens;
    bool may_drop_turns; // The oldest give way to a full context, which is otherwise an error.
    pt_decoding decoding;
    pt_stops stops;
} pt_request;
