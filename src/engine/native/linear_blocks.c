// Matrix products, the residual, and the feed-forward block.
#include "engine/native/blocks.h"

static void apply_linear(const pt_stage *stage, size_t which, size_t chunk, size_t worker,
                         pt_output out) {
    const pt_linear *linear = &stage->linears[which];
    pt_matrix_multiply(&stage->pass->kernels, &linear->matrix, chunk,
                       stage->pass->work.scratches[worker].input, out);
    if (!linear->bias)
        return;
    const float *restrict bias = linear->bias + chunk * PT_CHUNK_ROWS;
    for (size_t token = 0; token < out.rows; token++)
        for (size_t i = 0; i < PT_CHUNK_ROWS; i++)
            out.values[token * out.stride + i] += bias[i];
}

static pt_output chunk_output(const pt_stage *stage, size_t which, size_t chunk) {
    pt_rows rows = stage->outputs[which];
    return (pt_output){rows.values + chunk * PT_CHUNK_ROWS, rows.stride, stage->tokens.count,
                       stage->accumulate};
}

// Items count through the chunks of all the stage's linears. Turns one into a linear and its chunk.
static size_t linear_of(const pt_stage *stage, size_t *chunk) {
    size_t which = 0;
    while (*chunk >= pt_matrix_chunks(&stage->linears[which].matrix))
        *chunk -= pt_matrix_chunks(&stage->linears[which++].matrix);
    return which;
}

static const uint8_t *chunk_weights(const void *context, size_t chunk) {
    const pt_stage *stage = context;
    const pt_matrix *matrix = &stage->linears[linear_of(stage, &chunk)].matrix;
    return matrix->chunks + chunk * pt_chunk_bytes(matrix);
}

static void plan_chunks(pt_pass *pass, pt_stage_function *run, pt_stage stage, size_t chunks) {
    pt_step *step = pt_plan_step(pass, run, stage, chunks);
    step->begin = pt_begin_with_input;
    step->reads = chunk_weights;
}

static void multiply_chunk(const void *context, size_t chunk, size_t worker) {
    const pt_stage *stage = context;
    size_t which = linear_of(stage, &chunk);
    pt_output out = chunk_output(stage, which, chunk);
    apply_linear(stage, which, chunk, worker, out);
    if (stage->cap > 0)
        stage->pass->kernels.soft_cap(stage->cap, &out);
}

void pt_plan_products(pt_pass *pass, pt_stage stage) {
    size_t chunks = 0;
    for (size_t i = 0; i < stage.linear_count; i++)
        chunks += pt_matrix_chunks(&stage.linears[i].matrix);
    plan_chunks(pass, multiply_chunk, stage, chunks);
}

static void add_normalized(const void *context, size_t token, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    size_t width = pass->model->plan.width;
    float *restrict update = pt_row(stage->outputs[0], token);
    float *restrict residual = pt_row(pass->work.residual, stage->tokens.first + token);
    pass->kernels.normalize(update, stage->norm, width, pass->model->plan.norm_epsilon, update);
    float scale = stage->scale;
    for (size_t i = 0; i < width; i++)
        residual[i] = (residual[i] + update[i]) * scale;
}

void pt_plan_residual(pt_pass *pass, pt_stage stage, const float *norm, const float *scale) {
    stage.outputs[0] =
        pt_rows_from(norm ? pass->work.normalized : pass->work.residual, stage.tokens.first);
    stage.accumulate = !norm;
    pt_plan_products(pass, stage);
    if (!norm)
        return;
    stage.norm = norm;
    stage.scale = scale ? *scale : 1;
    pt_plan_step(pass, add_normalized, stage, stage.tokens.count);
}

void pt_plan_mixer_inputs(pt_pass *pass, const pt_layer *layer, pt_range tokens, pt_rows out,
                          pt_linear_role first, pt_linear_role end) {
    pt_stage stage = pt_plan_input(pass, pass->work.residual, layer->vectors[PT_TENSOR_MIXER_NORM],
                                   tokens, &layer->linears[first], end - first);
    for (pt_linear_role role = first; role < end; role++)
        stage.outputs[role - first] =
            pt_columns_from(pt_rows_from(out, tokens.first), pt_layer_input_start(layer, role));
    pt_plan_products(pass, stage);
}

void pt_plan_mixer_output(pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    pt_plan_residual(
        pass,
        pt_plan_input(pass, pass->work.mixed, NULL, tokens, &layer->linears[PT_MIXER_OUTPUT], 1),
        layer->vectors[PT_TENSOR_MIXER_POST_NORM], NULL);
}

static void gate_chunk(const void *context, size_t chunk, size_t worker) {
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    size_t tokens = stage->tokens.count;
    float *gate = pass->work.scratches[worker].gated;
    float *up = gate + tokens * PT_CHUNK_ROWS;
    apply_linear(stage, 0, chunk, worker, (pt_output){gate, PT_CHUNK_ROWS, tokens, false});
    apply_linear(stage, 1, chunk, worker, (pt_output){up, PT_CHUNK_ROWS, tokens, false});
    pt_output out = chunk_output(stage, 0, chunk);
    pass->kernels.gate(pass->model->plan.family->uses_gelu ? PT_GELU : PT_SILU,
                       &(pt_float_rows){gate, PT_CHUNK_ROWS, PT_CHUNK_ROWS},
                       &(pt_float_rows){up, PT_CHUNK_ROWS, PT_CHUNK_ROWS}, &out);
}

void pt_plan_feed_forward(pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    const pt_linear *gate = &layer->linears[PT_GATE];
    pt_stage gating = pt_plan_input(pass, pass->work.residual,
                                    layer->vectors[PT_TENSOR_FEED_FORWARD_NORM], tokens, gate, 2);
    gating.outputs[0] = pt_rows_from(pass->work.hidden, tokens.first);
    plan_chunks(pass, gate_chunk, gating, pt_matrix_chunks(&gate->matrix));
    bool ends_layer = pass->model->plan.layer_input == 0;
    pt_plan_residual(
        pass, pt_plan_input(pass, pass->work.hidden, NULL, tokens, &layer->linears[PT_DOWN], 1),
        layer->vectors[PT_TENSOR_FEED_FORWARD_POST_NORM],
        ends_layer ? layer->vectors[PT_TENSOR_LAYER_SCALE] : NULL);
}
