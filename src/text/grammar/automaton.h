// Matches a grammar byte by byte, with a deterministic automaton that is built as it is used.
//
// A frame is a place in an expression, with the frame to go on from when that ends: a parser's
// stack. A state is the set of stacks that a text may have left. Both are interned, so a state that
// comes back is the same number, and a step from it is one look in a table.
#pragma once

#include "text/grammar/expression.h"

typedef uint16_t pt_state;

enum {
    PT_STATE_UNKNOWN,
    PT_STATE_DEAD, // The text does not match. From any other state, it can be completed.
};

typedef struct pt_automaton {
    const pt_grammar *grammar;
    pt_interner frames;
    pt_interner states;
    pt_word_stack open;    // Frames yet to be looked at, then those of a state to be.
    pt_word_stack waiting; // For a byte: pairs of a set and the frame that follows it.
    pt_pages table;
    pt_state (*next)[256];
    size_t work; // Since the last check.
} pt_automaton;

// Close a zeroed automaton whether or not this succeeds.
bool pt_automaton_open(pt_automaton *automaton, const pt_grammar *grammar, pt_error *error);
void pt_automaton_close(pt_automaton *automaton);

pt_state pt_automaton_start(pt_automaton *automaton, pt_expression root);

// Fills a state's row of `next`, unless it is filled.
void pt_automaton_expand(pt_automaton *automaton, pt_state state);

static inline pt_state pt_automaton_step(pt_automaton *automaton, pt_state state, uint8_t byte) {
    if (automaton->next[state][byte] == PT_STATE_UNKNOWN)
        pt_automaton_expand(automaton, state);
    return automaton->next[state][byte];
}

bool pt_automaton_is_complete(pt_automaton *automaton, pt_state state);

// The state to which every text of `expression` leads, or PT_STATE_UNKNOWN if they part. It may
// hold only ranges, sequences and choices.
pt_state pt_automaton_follow(pt_automaton *automaton, pt_state state, pt_expression expression);

// Whether the work since the last check stayed within the limits. If not, its results are wrong.
bool pt_automaton_check(pt_automaton *automaton, pt_error *error);

// Whether it is time to forget every state but one, which then gets a new number.
bool pt_automaton_is_crowded(const pt_automaton *automaton);
bool pt_automaton_forget(pt_automaton *automaton, pt_state *kept, pt_error *error);
