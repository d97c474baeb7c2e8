// The activations of one pass over a batch.
#pragma once

#include "base/pages.h"
#include "engine/native/arena.h"
#include "engine/native/attention.h"

enum { PT_LOGIT_ROWS = 32, PT_ROPE_KINDS = 2 };

// A short batch splits its attention at multiples of this, whatever the number of threads.
static inline size_t pt_attention_part(const pt_layer_plan *layer) {
    return layer->mixer == PT_MIX_WINDOW ? 128 : 512;
}

// A worker's own memory.
typedef struct pt_scratch {
    pt_attention *attention;
    pt_input *input;    // What the open step's products read.
    pt_rows normalized; // For a short batch, like the blocks.
    pt_block *blocks;
    float *gated; // A chunk of gate, then of up, for the whole batch.
    float *recurrent;
    float *trial_state; // One part of a recurrent layer, as a draft changes it.
} pt_scratch;

typedef struct pt_workspace {
    pt_rows residual, normalized, hidden, logits;
    pt_rows projected, mixed;     // A mixer's inputs and its results.
    pt_rows embedded;             // The residual as it started, if layers have inputs of their own.
    pt_rows turns[PT_ROPE_KINDS]; // Without a window, and with one.
    pt_input input;               // The storage for the quantized forms.
    float *part_results;          // [part][token][head] rows of attention.
    pt_softmax *part_softmax;
    pt_scratch scratches[PT_MAX_THREADS];
    pt_pages pages;
} pt_workspace;

// What generating touches of it: only scoring uses more rows of logits than a short batch.
size_t pt_workspace_bytes(const pt_model *model, const pt_config *config);

bool pt_workspace_create(pt_workspace *work, const pt_model *model, const pt_config *config,
                         pt_error *error);
void pt_workspace_free(pt_workspace *work);
