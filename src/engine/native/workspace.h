// The activations of one pass over a batch.
#pragma once

#include "engine/native/attention.h"

enum {
    PT_LOGIT_ROWS = 32,
    // A short batch splits its attention at multiples of this, whatever the number of threads.
    PT_ATTENTION_PART = 512,
};

// One row a token. Rows have room for whole chunks.
typedef struct pt_rows {
    float *values;
    size_t stride;
} pt_rows;

static inline float *pt_row(pt_rows rows, size_t token) {
    return rows.values + token * rows.stride;
}

// A worker's own memory.
typedef struct pt_scratch {
    pt_attention *attention;
    pt_input *input;    // What the open step's products read.
    pt_rows normalized; // For a short batch, like the blocks.
    pt_block *blocks;
    float *gated; // A chunk of gate, then of up, for the whole batch.
} pt_scratch;

typedef struct pt_workspace {
    pt_rows residual, normalized, queries, keys, values, attended, hidden, turns, logits;
    pt_input input;      // The storage for the quantized forms.
    float *part_results; // [part][token][head] rows of attention.
    pt_softmax *part_softmax;
    pt_scratch scratches[PT_MAX_THREADS];
    pt_pages pages;
} pt_workspace;

// What generating touches of it: only scoring uses more rows of logits than a short batch.
size_t pt_workspace_bytes(const pt_model *model, const pt_kv_cache *cache, size_t batch,
                          size_t workers);

bool pt_workspace_create(pt_workspace *work, const pt_model *model, const pt_kv_cache *cache,
                         size_t batch, size_t workers, pt_error *error);
void pt_workspace_free(pt_workspace *work);
