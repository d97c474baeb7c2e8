// A vocabulary as trees of its tokens' bytes, so that one byte which does not match rules out every
// token below it.
//
// Inside a string nearly every token matches, and walking them all would be slow. So the tokens are
// sliced by alphabet. Where a grammar treats all of an alphabet alike, a token of that slice
// matches by its length alone, and the slice's tree is not walked.
#pragma once

#include "text/grammar/constraint.h"
#include "text/grammar/interner.h"

enum {
    PT_ALPHABETS = 7,
    PT_SLICES = PT_ALPHABETS + 1, // The last holds the tokens that fit no other.
    PT_SLICED_LENGTH = 32,        // In characters. Longer tokens fit none.
    PT_MAX_PIECE_BYTES = 1024,
};

// Each as the pairs of PT_RANGES. A token belongs to the first that can write it.
extern const pt_words pt_alphabets[PT_ALPHABETS];

typedef struct pt_tree_node {
    uint32_t byte : 8;
    uint32_t end : 24;   // The first node that is not below it.
    uint32_t depth : 10; // Of its parent.
    uint32_t token : 22; // That ends here, or the vocabulary's size.
} pt_tree_node;

struct pt_token_tree {
    const pt_tokenizer *tokenizer;
    pt_pages pages;
    pt_tree_node *nodes; // In the order of a walk, depth first.
    size_t slice_starts[PT_SLICES + 1];

    // Masks have a bit for each token and at least one to spare.
    size_t mask_words;
    uint32_t *ends;
    uint32_t *members[PT_ALPHABETS];
    uint32_t *no_longer_than[PT_SLICED_LENGTH + 1];
};

static inline void pt_mask_add(uint32_t *mask, uint32_t token) {
    mask[token / 32] |= 1U << token % 32;
}
