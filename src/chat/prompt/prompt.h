// A conversation as the text that one model expects.
#pragma once

#include "chat/request.h"
#include "chat/syntax/syntax.h"
#include "text/template/template.h"

// A model's chat template, and what it can do.
typedef struct pt_chat_format pt_chat_format;

pt_chat_format *pt_chat_format_of_model(const char *path, pt_error *error);
pt_chat_format *pt_chat_format_create(pt_span template, pt_span bos, pt_span eos, pt_error *error);
void pt_chat_format_free(pt_chat_format *format);

// Whether the template itself lists tools, as that of a model trained to call them does.
bool pt_chat_format_knows_tools(const pt_chat_format *format);

// From here on the template sees this time, and not the clock's.
void pt_chat_format_fix_time(pt_chat_format *format, time_t now);

typedef struct pt_prompt {
    pt_marked_text text;
    pt_buffer grammar; // GBNF for the reply, or empty.
    pt_reply_shape reply;
    pt_buffer call_opening; // With strict calls: the markup that starts one,
    pt_buffer call_grammar; // and the GBNF for what follows that.
    const pt_chat_format *format;
} pt_prompt;

// Free the prompt even after a failure. The format and the chat must outlive it.
bool pt_prompt_build(pt_prompt *prompt, const pt_chat_format *format, const pt_chat *chat,
                     pt_error *error);
void pt_prompt_free(pt_prompt *prompt);

// For tokenizing its text: with exactly one BOS where the model wants one, and with no special
// token made of what a message says.
pt_encode_options pt_prompt_encoding(const pt_prompt *prompt);
