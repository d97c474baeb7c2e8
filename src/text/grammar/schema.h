// JSON Schema as GBNF.
#pragma once

#include "base/buffer.h"
#include "base/json.h"

// Adds a rule called `name`, which matches only JSON that is valid under `schema`, with no white
// space around it. The rules that it needs have names that start with `name` and "-", so one
// grammar can hold several schemas. `schema` is part of `document`, or that itself, and a $ref is
// resolved in `document`. A keyword that cannot be enforced is refused by name, with
// PT_CAUSE_REQUEST.
bool pt_schema_add_rule(pt_buffer *grammar, const char *name, const json_t *schema,
                        const json_t *document, pt_error *error);

// Adds `text` as a GBNF literal, in quotes.
void pt_grammar_add_literal(pt_buffer *grammar, pt_span text);
