// A grammar as a graph of expressions, in which equal ones are one. GBNF is read into it to be
// matched, and a schema is compiled into it to be written as GBNF.
#pragma once

#include "text/grammar/interner.h"

typedef uint32_t pt_expression;

enum {
    PT_NOTHING, // Matches no text. Constructors leave it out, or become it.
    PT_EMPTY,   // Matches the empty text.
};

#define PT_UNBOUNDED UINT32_MAX

enum { PT_MAX_EXPRESSIONS = 200000, PT_MAX_REPEATS = 1000000 };

// Stops at 0, and leaves a count unbounded.
static inline uint32_t pt_count_less(uint32_t count, size_t less) {
    return count == PT_UNBOUNDED ? count : count - (uint32_t)pt_min(count, less);
}

typedef enum pt_expression_kind {
    PT_RANGES, // One byte or character. The items are pairs of first and last, in order.
    PT_SEQUENCE,
    PT_CHOICE,
    PT_REPEAT,
    PT_RULE,   // Its one item is given later, so it may lead back to the rule.
    PT_ESCAPE, // Its one item spells what counts as one character.
} pt_expression_kind;

typedef struct pt_node {
    pt_expression_kind kind;
    const uint32_t *items;
    size_t count;
    uint32_t min, max;          // Of a repeat.
    uint32_t shortest, longest; // Bounds on its length.
    pt_words key;               // Of a rule.
} pt_node;

// When it runs out of room, every new expression is PT_NOTHING, so one check serves many.
typedef struct pt_grammar {
    pt_interner nodes;
    pt_word_stack list; // Items for the functions named "from", which take them off again.
    size_t work;        // The words of all that was asked for, new or not.
} pt_grammar;

// Close a zeroed grammar whether or not this succeeds.
bool pt_grammar_open(pt_grammar *grammar, pt_error *error);
void pt_grammar_close(pt_grammar *grammar);
bool pt_grammar_is_full(const pt_grammar *grammar);
bool pt_grammar_check(const pt_grammar *grammar, pt_error *error);

static inline size_t pt_grammar_size(const pt_grammar *grammar) {
    return pt_interned_count(&grammar->nodes);
}

pt_node pt_node_of(const pt_grammar *grammar, pt_expression expression);

// The pairs may overlap and come in any order.
pt_expression pt_ranges_from(pt_grammar *grammar, size_t start);
pt_expression pt_sequence_from(pt_grammar *grammar, size_t start);
pt_expression pt_choice_from(pt_grammar *grammar, size_t start);

pt_expression pt_ranges(pt_grammar *grammar, pt_words pairs);
pt_expression pt_sequence(pt_grammar *grammar, pt_words items);
pt_expression pt_choice(pt_grammar *grammar, pt_words items);
pt_expression pt_repeat(pt_grammar *grammar, pt_expression item, uint32_t min, uint32_t max);
pt_expression pt_escape(pt_grammar *grammar, pt_expression spelling);

// The sequence of the bytes of `text`.
pt_expression pt_literal(pt_grammar *grammar, const char *text);

static inline pt_expression pt_range(pt_grammar *grammar, uint32_t first, uint32_t last) {
    return pt_ranges(grammar, PT_WORDS(first, last));
}

static inline pt_expression pt_optional(pt_grammar *grammar, pt_expression item) {
    return pt_repeat(grammar, item, 0, 1);
}

// The rule that the listed words stand for. Its item is PT_UNDEFINED until it is defined.
#define PT_UNDEFINED UINT32_MAX
pt_expression pt_rule_from(pt_grammar *grammar, size_t start);
void pt_define(pt_grammar *grammar, pt_expression rule, pt_expression item);

// What only the whole grammar tells of an expression.
enum {
    PT_ENDS = 1,         // It matches some text.
    PT_MAY_BE_EMPTY = 2, // It matches the empty text.
    PT_ADVANCES = 4,     // It does not start with left recursion.
};

// Those flags for each expression, once every rule is defined. Free the result.
uint8_t *pt_grammar_analyze(const pt_grammar *grammar, pt_error *error);
