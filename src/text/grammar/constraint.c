#include "text/grammar/constraint.h"

#include <math.h>
#include <stdlib.h>

#include "text/grammar/automaton.h"
#include "text/grammar/characters.h"
#include "text/grammar/gbnf.h"
#include "text/grammar/token_tree.h"

enum { KEPT_MASKS = 32 };

typedef struct kept_mask {
    pt_state state; // PT_STATE_UNKNOWN when there is none.
    uint64_t last_use;
} kept_mask;

struct pt_constraint {
    const pt_token_tree *tree;
    pt_grammar grammar;
    pt_expression alphabets[PT_ALPHABETS];
    pt_automaton automaton;
    pt_state state;

    kept_mask kept[KEPT_MASKS];
    uint32_t *masks;
    uint64_t uses;
};

static bool start(pt_constraint *constraint, pt_span text, pt_error *error) {
    pt_grammar *grammar = &constraint->grammar;
    if (!pt_grammar_open(grammar, error))
        return false;
    for (size_t i = 0; i < PT_ALPHABETS; i++)
        constraint->alphabets[i] = pt_set_as_utf8(grammar, pt_ranges(grammar, pt_alphabets[i]));
    pt_expression root;
    if (!pt_gbnf_read(grammar, text, &root, error) ||
        !pt_automaton_open(&constraint->automaton, grammar, error))
        return false;
    constraint->state = pt_automaton_start(&constraint->automaton, root);
    constraint->masks =
        pt_allocate(KEPT_MASKS * constraint->tree->mask_words, sizeof *constraint->masks, error);
    return constraint->masks != NULL;
}

pt_constraint *pt_constraint_create(const pt_token_tree *tree, pt_span grammar, pt_error *error) {
    pt_constraint *constraint = pt_allocate(1, sizeof *constraint, error);
    if (!constraint)
        return NULL;
    constraint->tree = tree;
    if (start(constraint, grammar, error))
        return constraint;
    pt_constraint_free(constraint);
    return NULL;
}

void pt_constraint_free(pt_constraint *constraint) {
    if (!constraint)
        return;
    pt_automaton_close(&constraint->automaton);
    pt_grammar_close(&constraint->grammar);
    free(constraint->masks);
    free(constraint);
}

static void add_by_walking(pt_constraint *constraint, size_t slice, uint32_t *mask) {
    const pt_tree_node *nodes = constraint->tree->nodes;
    size_t end = constraint->tree->slice_starts[slice + 1];
    pt_state states[PT_MAX_PIECE_BYTES + 1] = {constraint->state};
    for (size_t at = constraint->tree->slice_starts[slice]; at < end;) {
        pt_tree_node node = nodes[at];
        pt_state state = pt_automaton_step(&constraint->automaton, states[node.depth], node.byte);
        if (state == PT_STATE_DEAD) {
            at = node.end;
            continue;
        }
        states[node.depth + 1] = state;
        pt_mask_add(mask, node.token);
        at++;
    }
}

// Fails, with nothing added, where the characters of the slice's alphabet are not all alike.
static bool add_by_length(pt_constraint *constraint, size_t slice, uint32_t *mask) {
    pt_state state = constraint->state;
    size_t length = 0;
    while (length < PT_SLICED_LENGTH) {
        pt_state next =
            pt_automaton_follow(&constraint->automaton, state, constraint->alphabets[slice]);
        if (next == PT_STATE_UNKNOWN)
            return false;
        if (next == PT_STATE_DEAD)
            break;
        length = next == state ? PT_SLICED_LENGTH : length + 1;
        state = next;
    }
    const pt_token_tree *tree = constraint->tree;
    for (size_t i = 0, count = length ? tree->mask_words : 0; i < count; i++)
        mask[i] |= tree->members[slice][i] & tree->no_longer_than[length][i];
    return true;
}

static bool make_mask(pt_constraint *constraint, uint32_t *mask, pt_error *error) {
    const pt_token_tree *tree = constraint->tree;
    if (pt_automaton_is_complete(&constraint->automaton, constraint->state))
        memcpy(mask, tree->ends, tree->mask_words * sizeof *mask);
    else
        memset(mask, 0, tree->mask_words * sizeof *mask);
    for (size_t slice = 0; slice < PT_SLICES; slice++)
        if (slice == PT_ALPHABETS || !add_by_length(constraint, slice, mask))
            add_by_walking(constraint, slice, mask);
    if (!pt_automaton_check(&constraint->automaton, error))
        return false;

    size_t spare = pt_tokenizer_size(tree->tokenizer);
    mask[spare / 32] &= ~(1U << spare % 32);
    for (size_t i = 0; i < tree->mask_words; i++)
        if (mask[i])
            return true;
    return PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "the model has no token that the grammar allows next");
}

static const uint32_t *find_mask(pt_constraint *constraint, pt_error *error) {
    kept_mask *kept = constraint->kept;
    size_t place = 0; // Of the state's mask, or else the one used longest ago.
    for (size_t i = 1; i < KEPT_MASKS && kept[place].state != constraint->state; i++)
        if (kept[i].state == constraint->state || kept[i].last_use < kept[place].last_use)
            place = i;
    uint32_t *mask = constraint->masks + place * constraint->tree->mask_words;
    bool found = kept[place].state == constraint->state || make_mask(constraint, mask, error);
    kept[place] = (kept_mask){found ? constraint->state : PT_STATE_UNKNOWN, ++constraint->uses};
    return found ? mask : NULL;
}

// With a constant count, this compiles to vector selects.
static inline void apply_word(uint32_t word, float *logits, size_t count) {
#pragma GCC unroll 32
    for (size_t i = 0; i < count; i++)
        logits[i] = word & 1U << i ? logits[i] : -INFINITY;
}

bool pt_constraint_mask(pt_constraint *constraint, float *logits, pt_error *error) {
    const uint32_t *mask = find_mask(constraint, error);
    if (!mask)
        return false;
    size_t count = pt_tokenizer_size(constraint->tree->tokenizer);
    for (; count >= 32; count -= 32, logits += 32, mask++)
        if (*mask == 0)
            apply_word(0, logits, 32);
        else if (*mask != UINT32_MAX)
            apply_word(*mask, logits, 32);
    apply_word(*mask, logits, count);
    return true;
}

bool pt_constraint_accept(pt_constraint *constraint, pt_token token, pt_error *error) {
    const pt_tokenizer *tokenizer = constraint->tree->tokenizer;
    pt_automaton *automaton = &constraint->automaton;
    pt_state state = constraint->state;
    bool allowed;
    if (pt_tokenizer_is_end(tokenizer, token)) {
        allowed = pt_automaton_is_complete(automaton, state);
    } else {
        pt_span piece = pt_tokenizer_piece(tokenizer, token);
        for (size_t i = 0; i < piece.size; i++)
            state = pt_automaton_step(automaton, state, (uint8_t)piece.data[i]);
        allowed = piece.size > 0 && state != PT_STATE_DEAD;
    }
    if (!pt_automaton_check(automaton, error))
        return false;
    if (!allowed)
        return PT_FAIL(error, "the grammar does not allow token %d here", token);
    constraint->state = state;
    if (!pt_automaton_is_crowded(automaton))
        return true;
    memset(constraint->kept, 0, sizeof constraint->kept);
    return pt_automaton_forget(automaton, &constraint->state, error);
}
