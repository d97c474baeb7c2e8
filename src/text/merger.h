// The step that BPE and SentencePiece share: starting from a word's characters, join the best pair
// of neighbours, the leftmost of equals, until no pair can be joined. It takes n log n time.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

// Whether the first `left_size` bytes of `pair` can join the rest; lower ranks join first.
typedef bool pt_pair_ranker(void *context, pt_span pair, size_t left_size, float *rank);

// Memory that is reused from word to word. Start it zeroed.
typedef struct pt_merger {
    uint32_t *ends;   // Of the part that starts at each offset; 0 where none starts.
    uint32_t *starts; // Of the part that ends at each offset.
    struct pt_pair *heap;
    size_t heap_size;
    size_t capacity; // The longest word that fits.
} pt_merger;

void pt_merger_free(pt_merger *merger);

// Afterwards the word's parts are from 0 to ends[0], from there to ends[ends[0]], and so on.
bool pt_merge(pt_merger *merger, pt_span word, pt_pair_ranker *ranker, void *context,
              pt_error *error);
