// A conversation rewritten into what a template can take.
#pragma once

#include "chat/prompt/format.h"

typedef struct pt_rewriting {
    const json_t *tools;         // NULL, or those to offer in the system prompt, as Hermes does.
    const json_t *system_tools;  // NULL, or those to list in the system message's `tools`.
    const pt_call_syntax *calls; // NULL, or how to write calls into their message's content.
    bool results_as_user;
    bool no_system;
    bool no_later_system;
    bool one_call_a_turn;
    bool alternate; // No empty reply, and no two turns in a row from one side.
} pt_rewriting;

// A new list. Its texts hold the markers that were added in a form that no request can, which
// passes through a template as plain text.
json_t *pt_rewrite_history(const json_t *messages, const pt_rewriting *how, pt_error *error);

// Turns those markers, in a template's output, into markup.
void pt_reveal_markers(pt_marked_text *output);
