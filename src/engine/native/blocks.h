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

// Adds the product of the stage's one linear to the residual. With a `norm` it is normalized first,
// and the sum is then multiplied by *scale, unless that is NULL.
void pt_plan_residual(pt_pass *pass, pt_stage stage, const float *norm, const float *scale);

// What every mixer starts and ends with: its inputs from `first` up to `end`, side by side in
// `out`; and its output, from the workspace's mixed rows.
void pt_plan_mixer_inputs(pt_pass *pass, const pt_layer *layer, pt_range tokens, pt_rows out,
                          pt_linear_role first, pt_linear_role end);
void pt_plan_mixer_output(pt_pass *pass, const pt_layer *layer, pt_range tokens);

// The mixers. They take `all` tokens into the state, and give results for the `wanted` among them.
void pt_plan_attention(pt_pass *pass, const pt_layer *layer, pt_range all, pt_range wanted);
void pt_plan_recurrence(pt_pass *pass, const pt_layer *layer, pt_range all, pt_range wanted);

// Takes drafted tokens of the last batch into a recurrent layer's state.
void pt_plan_confirmation(pt_pass *pass, const pt_layer *layer, pt_range tokens);

void pt_plan_feed_forward(pt_pass *pass, const pt_layer *layer, pt_range tokens);
void pt_plan_layer_input(pt_pass *pass, const pt_layer *layer, pt_range tokens);

// The most steps of a mixer, a feed-forward block and a layer's input together.
enum { PT_LAYER_STEPS = 10 + 5 + 8 };
