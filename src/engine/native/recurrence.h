// The mixers that carry a fixed state from token to token: LFM's gated convolution, and Qwen3.5's
// gated DeltaNet. A layer's state is in parts that do not depend on each other. However tokens are
// cut into runs, the bits are the same.
#pragma once

#include "engine/native/arena.h"
#include "engine/native/model.h"

// Some tokens going through one part of a layer.
typedef struct pt_run {
    const pt_model *model;
    const pt_kernels *kernels;
    const pt_layer *layer;
    size_t part;
    float *state; // The part's, all zero before the first token.
    float *scratch;
    pt_rows inputs, results;
    size_t tokens;
} pt_run;

void pt_recurrence_advance(const pt_run *run);

typedef struct pt_recurrence {
    size_t parts, part_floats, scratch_floats;
} pt_recurrence;

// All zero for a model without recurrent layers.
pt_recurrence pt_recurrence_of(const pt_model_plan *plan);
