// Gemma 4's third block: each layer has an embedding of the token for itself, half from a table on
// disk and half projected from the main one. The residual gates it, and gets it added.
#include <math.h>

#include "engine/native/blocks.h"

static pt_rows gates_of(const pt_pass *pass) {
    return pt_columns_from(pass->work.projected,
                           pt_round_up(pass->model->plan.layer_input, PT_CHUNK_ROWS));
}

static void gate_embedding(const void *context, size_t item, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    const pt_model *model = pass->model;
    size_t size = model->plan.layer_input;
    size_t token = stage->tokens.first + item;
    float *projected = pt_row(pass->work.projected, token);
    float *embedding = pt_row(pass->work.mixed, token);
    // The projection is meant to be divided by the root of the width, which only epsilon notices.
    pass->kernels.normalize(projected, model->vectors[PT_TENSOR_LAYER_PROJECTION_NORM], size,
                            model->plan.norm_epsilon * (float)model->plan.width, projected);
    pt_model_embed_for_layer(model, (size_t)pass->tokens[token],
                             (size_t)(stage->layer - model->layers), embedding);
    float scale = sqrtf((float)size);
    for (size_t i = 0; i < size; i++)
        embedding[i] = (embedding[i] * scale + projected[i]) * (float)M_SQRT1_2;
    pass->kernels.gate(PT_GELU, &(pt_float_rows){pt_row(gates_of(pass), token), 0, size},
                       &(pt_float_rows){embedding, 0, size}, &(pt_output){embedding, 0, 1, false});
}

static void project(pt_pass *pass, pt_rows source, pt_range tokens, const pt_linear *linear,
                    pt_rows out) {
    pt_stage stage = pt_plan_input(pass, source, NULL, tokens, linear, 1);
    stage.outputs[0] = pt_rows_from(out, tokens.first);
    pt_plan_products(pass, stage);
}

void pt_plan_layer_input(pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    const pt_linear *linears = layer->linears;
    project(pass, pass->work.embedded, tokens, &linears[PT_LAYER_PROJECTION], pass->work.projected);
    project(pass, pass->work.residual, tokens, &linears[PT_INPUT_GATE], gates_of(pass));
    pt_plan_step(pass, gate_embedding, (pt_stage){.layer = layer, .tokens = tokens}, tokens.count);
    pt_plan_residual(
        pass, pt_plan_input(pass, pass->work.mixed, NULL, tokens, &linears[PT_INPUT_OUTPUT], 1),
        layer->vectors[PT_TENSOR_INPUT_POST_NORM], layer->vectors[PT_TENSOR_LAYER_SCALE]);
}
