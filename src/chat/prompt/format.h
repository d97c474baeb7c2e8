// What prompts know of a model's template. Only this folder uses it.
#pragma once

#include "chat/prompt/prompt.h"

// One template, and what probing it has shown.
typedef struct pt_chat_template {
    pt_template *compiled;
    bool needs_tool_list; // It fails when `tools` is none.
    bool has_system;
    bool has_later_system; // It keeps a system message that is not the first.
    // NULL unless it lists the tools in a way that tells how the model calls them.
    const pt_call_syntax *syntax;
    bool tools_in_system; // It takes them as JSON text, in the system message's `tools`.
    bool writes_calls;
    bool writes_results;
} pt_chat_template;

struct pt_chat_format {
    pt_chat_template usual;
    pt_chat_template with_tools;     // Not compiled unless the model has a second template.
    json_t *variables;               // The template's own: bos_token and the like.
    pt_buffer markup;                // Every text that the template or we may write as syntax.
    const pt_think_syntax *thinking; // NULL for a template that mentions none.
    bool thinking_ends_in_control;   // A grammar could not close the block.
    // A tokenizer that adds EOS must add nothing to a chat, so the BOS that it wants is ours to
    // write.
    bool tokenizer_adds_eos;
    bool needs_our_bos;
    bool time_is_fixed;
    time_t fixed_time;
};

// `tools` and `variables` may be NULL.
bool pt_chat_template_render(const pt_chat_format *format, const pt_chat_template *template,
                             json_t *messages, json_t *tools, json_t *variables,
                             pt_marked_text *output, pt_error *error);
