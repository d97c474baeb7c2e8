// The file that `llama-perplexity --kl-divergence-base` writes: a text's tokens, and a model's
// log-probabilities, in 16 bits, for the second half of each chunk.
#pragma once

#include "base/file.h"
#include "text/tokens.h"

enum { PT_MIN_CHUNK_TOKENS = 3 }; // A shorter chunk has nothing to score.

// The positions whose logits are scored run from here to the last but one.
static inline size_t pt_first_scored(size_t chunk_tokens) {
    return chunk_tokens / 2;
}

typedef struct pt_base_logits {
    const char *path;
    pt_mapping mapping;
    size_t chunk_tokens;
    size_t chunks;
    size_t vocabulary;
    const pt_token *tokens; // Of all the chunks; each is within the vocabulary.
} pt_base_logits;

// `path` must outlive `base`, which may be closed whether or not this succeeds.
bool pt_base_logits_open(pt_base_logits *base, const char *path, pt_error *error);
void pt_base_logits_close(pt_base_logits *base);

// The log-probability of token i is floor + step * levels[i].
typedef struct pt_base_row {
    float step;
    float floor;
    uint16_t levels[];
} pt_base_row;

const pt_base_row *pt_base_logits_row(const pt_base_logits *base, size_t chunk, size_t position);
