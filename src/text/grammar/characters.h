// Sets of characters, which are expressions of the kind PT_RANGES, and how text writes them.
#pragma once

#include "base/span.h"
#include "text/grammar/expression.h"

enum { PT_LAST_CHARACTER = 0x10ffff, PT_NO_CHARACTER };

static inline pt_words pt_set_pairs(const pt_grammar *grammar, pt_expression set) {
    pt_node node = pt_node_of(grammar, set);
    return (pt_words){node.items, node.count};
}

bool pt_pairs_hold(pt_words pairs, uint32_t character);

pt_expression pt_set_union(pt_grammar *grammar, pt_expression a, pt_expression b);
pt_expression pt_set_without(pt_grammar *grammar, pt_expression set, pt_expression removed);

// These two leave out the surrogates, which are no characters.
pt_expression pt_set_complement(pt_grammar *grammar, pt_expression set);
pt_expression pt_set_as_utf8(pt_grammar *grammar, pt_expression set);

static inline bool pt_starts_with_any(pt_span text, const char *bytes) {
    return text.size && text.data[0] && strchr(bytes, text.data[0]);
}

// These take something off the front of `rest`, if it is there.
bool pt_take_text(pt_span *rest, const char *text);
uint32_t pt_take_character(pt_span *rest);          // Or PT_NO_CHARACTER.
uint32_t pt_take_hex(pt_span *rest, size_t digits); // Or PT_NO_CHARACTER.

// *, +, ?, {m}, {m,} or {m,n}, with m <= n <= PT_MAX_REPEATS. `blanks` may surround a count.
bool pt_take_repeat(pt_span *rest, const char *blanks, uint32_t *min, uint32_t *max);
