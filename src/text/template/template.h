// Jinja, as Hugging Face renders chat templates with it. docs/templates.md has what is supported,
// and the limits. The folder's other headers are private to it.
#pragma once

#include <time.h>

#include "base/buffer.h"
#include "base/json.h"

typedef struct pt_template pt_template;

// `source` need not outlive the template. An error gives the line.
pt_template *pt_template_compile(pt_span source, pt_error *error);
void pt_template_free(pt_template *template);

// Text that remembers where it came from. Start it zeroed.
typedef struct pt_marked_text {
    pt_buffer text;
    pt_buffer plain; // A flag, 0 or 1, for each byte: whether it came from a plain variable.
} pt_marked_text;

void pt_marked_text_add(pt_marked_text *marked, pt_span bytes, bool plain);
void pt_marked_text_free(pt_marked_text *marked);

typedef struct pt_template_input {
    const json_t *markup; // Variables, by name, whose strings count as the template's own.
    // Variables whose strings and keys stay marked through every operation, such as `messages`.
    // The one exception is a "role" that is system, user, assistant or tool, which counts as markup
    // because templates build control tokens from it: '<|' + role + '|>'.
    const json_t *plain;
    time_t now; // For strftime_now.
} pt_template_input;

// Adds to `output`, or leaves it as it was. The template's raise_exception fails with
// PT_CAUSE_REQUEST and its message alone; other errors give the line. Threads may share a template,
// and it needs about 100 KB of stack at most.
bool pt_template_render(const pt_template *template, const pt_template_input *input,
                        pt_marked_text *output, pt_error *error);
