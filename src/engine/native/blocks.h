// The pieces that a pass is planned from.
#pragma once

#include "engine/native/pass.h"

typedef void pt_stage_function(const void *stage, size_t item, size_t worker);

// Returns the step, for its optional fields.
pt_step *pt_plan_step(pt_pass *pass, pt_stage_function *run, pt_stage stage, size_t items);

// Gives a stage whose linears read the tokens' rows of `source`, after `norm` unless that is NULL.
pt_stage pt_plan_input(pt_pass *pass, pt_rows source, const float *norm, pt_range tokens,
                       const pt_linear *linears, size_t count);

// Starts a step of such a stage for a worker, by setting its scratch's input.
void pt_begin_with_input(const void *context, size_t worker);

// Multiplies the stage's linears into its outputs.
void pt_plan_products(pt_pass *pass, pt_stage stage);

// Adds the product of the stage's one linear to the residual.
void pt_plan_residual(pt_pass *pass, pt_stage stage);

// Stores the keys and values of `all` tokens, and attends only for the `wanted` among them.
void pt_plan_attention(pt_pass *pass, const pt_layer *layer, pt_range all, pt_range wanted);
void pt_plan_feed_forward(pt_pass *pass, const pt_layer *layer, pt_range tokens);

// The most steps that those two add together.
enum { PT_LAYER_STEPS = 13 };

static inline pt_rows pt_rows_from(pt_rows rows, size_t token) {
    return (pt_rows){pt_row(rows, token), rows.stride};
}
