// GBNF, llama.cpp's notation for grammars.
#pragma once

#include "base/buffer.h"
#include "text/grammar/expression.h"

enum { PT_MAX_GBNF_BYTES = 4 << 20 };

// Reads rules over characters as expressions over their UTF-8 bytes. It refuses left recursion and
// rules that never end, so whatever starts to match can be completed.
bool pt_gbnf_read(pt_grammar *grammar, pt_span text, pt_expression *root, pt_error *error);

// Writes expressions over characters as a rule called `name`, and others called "name-NUMBER".
// `flags` are pt_grammar_analyze's, by which `root` ends and advances.
bool pt_gbnf_write(const pt_grammar *grammar, const uint8_t *flags, pt_expression root,
                   const char *name, pt_buffer *text, pt_error *error);
