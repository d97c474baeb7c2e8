// The part of a conversation that a model sees, as tokens.
#pragma once

#include "chat/prompt/prompt.h"

typedef struct pt_window {
    pt_chat chat;   // With the messages that are left, which the window holds.
    size_t dropped; // How many are missing after the system prompt.
    pt_prompt prompt;
    pt_tokens tokens;
} pt_window;

// With `may_drop`, the oldest turns give way until the reply has room too, but never the system
// prompt or the last turn. The result can still be too long. The window must not move; free it even
// after a failure.
bool pt_window_open(pt_window *window, pt_engine *engine, const pt_chat_format *format,
                    const pt_chat *chat, bool may_drop, pt_error *error);
void pt_window_free(pt_window *window);
