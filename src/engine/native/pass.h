// A forward pass, planned as steps for the pool. A layer is a sequence of blocks; each block adds
// its steps to the plan.
#pragma once

#include "engine/native/pool.h"
#include "engine/native/recurrence.h"
#include "engine/native/state.h"
#include "engine/native/workspace.h"
#include "text/tokens.h"

// Some consecutive tokens of the batch.
typedef struct pt_range {
    size_t first, count;
} pt_range;

typedef struct pt_pass pt_pass;

// What one step works on. Each kind of step sets the fields that it needs.
typedef struct pt_stage {
    const pt_pass *pass;
    const pt_layer *layer;
    pt_range tokens;
    pt_rows source; // Starting at the first of `tokens`, like the outputs.
    const float *norm;
    pt_input input;
    const pt_linear *linears; // `linear_count` in a row, which share the input.
    size_t linear_count;
    pt_rows outputs[PT_MIXER_INPUTS];
    bool accumulate;
    float cap;                       // Of the products, unless 0.
    float scale;                     // Of the residual.
    size_t tiles, parts, first_part; // How attention is cut up for each KV head.
} pt_stage;

struct pt_pass {
    const pt_model *model;
    pt_kernels kernels;
    const pt_rope *ropes[PT_ROPE_KINDS];
    pt_recurrence recurrence;
    pt_state state;
    pt_workspace work;

    const pt_token *tokens; // The batch.
    size_t position;        // Of its first token.
    size_t drafted;         // Its last tokens, which the text may not go on with.

    pt_step *steps;
    pt_stage *stages;
    size_t step_count;
};

// Free it even after a failure.
bool pt_pass_create(pt_pass *pass, const pt_model *model, const pt_config *config, pt_error *error);
void pt_pass_free(pt_pass *pass);

// Starts a plan that reads a batch into the state. Only its last `wanted` tokens can then be turned
// into logits, which spares the others all that follows the last layer's state.
void pt_pass_plan_batch(pt_pass *pass, pt_tokens batch, size_t position, size_t wanted,
                        size_t drafted);

// Starts a plan that keeps the last batch's draft for the positions from `first` up to `end`.
void pt_pass_plan_confirmation(pt_pass *pass, size_t first, size_t end);

// Adds steps that put the logits of up to PT_LOGIT_ROWS of the batch's tokens in work.logits.
void pt_pass_plan_logits(pt_pass *pass, pt_range tokens);

// Runs the plan, and clears it.
bool pt_pass_run(pt_pass *pass, pt_pool *pool, const pt_progress_part *progress, pt_error *error);
