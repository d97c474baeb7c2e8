// A conversation as a document.
#pragma once

#include "base/buffer.h"
#include "base/json.h"

// The caller frees `text`, even after a failure.
bool pt_conversation_markdown(const json_t *conversation, pt_buffer *text, pt_error *error);

// Writes JSON if the path ends in ".json", else Markdown. It replaces no file.
bool pt_conversation_export(const json_t *conversation, const char *path, pt_error *error);

// Adds one of a message's "tool_calls" as its name and its arguments, on one line.
void pt_describe_call(const json_t *call, pt_buffer *text);
