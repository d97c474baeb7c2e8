// Causal attention for a tile of queries that share a KV head, so that its cache is read once.
#pragma once

#include <stdalign.h>

#include "engine/native/kv_cache.h"

enum { PT_ATTENTION_ROWS = 48 };

// Rows are cache->head_size apart.
typedef struct pt_attention {
    size_t rows;
    float scale; // Of the scores.
    // Both rise. A query sees from its start up to and including its own position.
    size_t starts[PT_ATTENTION_ROWS], positions[PT_ATTENTION_ROWS];
    alignas(PT_CACHE_LINE) float queries[PT_ATTENTION_ROWS * PT_MAX_HEAD_SIZE];
    float results[PT_ATTENTION_ROWS * PT_MAX_HEAD_SIZE]; // Not yet divided by the softmax's sum.
    pt_softmax softmax[PT_ATTENTION_ROWS];
} pt_attention;

// Attends to positions `from` (a multiple of 64) up to `to`, and overwrites the queries.
void pt_attend(pt_attention *tile, const pt_kv_cache *cache, const pt_kernels *kernels,
               size_t stream, size_t from, size_t to);

// Joins one query's results over `parts` ranges of positions, which are `stride` rows apart, into
// `head_size` values.
void pt_attention_finish(const pt_kv_cache *cache, const pt_kernels *kernels, const float *results,
                         const pt_softmax *softmax, size_t parts, size_t stride, size_t head_size,
                         float *out);
