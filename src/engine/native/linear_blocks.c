// Matrix products and the feed-forward block.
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
    apply_linear(stage, which, chunk, worker, chunk_output(stage, which, chunk));
}

void pt_plan_products(pt_pass *pass, pt_stage stage) {
    size_t chunks = 0;
    for (size_t i = 0; i < stage.linear_count; i++)
        chunks += pt_matrix_chunks(&stage.linears[i].matrix);
    plan_chunks(pass, multiply_chunk, stage, chunks);
}

void pt_plan_residual(pt_pass *pass, pt_stage stage) {
    stage.outputs[0] = pt_rows_from(pass->work.residual, stage.tokens.first);
    stage.accumulate = true;
    pt_plan_products(pass, stage);
}

static void gate_chunk(const void *context, size_t chunk, size_t worker) {
    const pt_stage *stage = context;
    size_t tokens = stage->tokens.count;
    float *gate = stage->pass->work.scratches[worker].gated;
    float *up = gate + tokens * PT_CHUNK_ROWS;
    apply_linear(stage, 0, chunk, worker, (pt_output){gate, PT_CHUNK_ROWS, tokens, false});
    apply_linear(stage, 1, chunk, worker, (pt_output){up, PT_CHUNK_ROWS, tokens, false});
    pt_output out = chunk_output(stage, 0, chunk);
    stage->pass->kernels.gate(PT_SILU, &(pt_float_rows){gate, PT_CHUNK_ROWS, PT_CHUNK_ROWS},
                              &(pt_float_rows){up, PT_CHUNK_ROWS, PT_CHUNK_ROWS}, &out);
}

void pt_plan_feed_forward(pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    const pt_linear *gate = &layer->linears[PT_GATE];
    pt_stage gating =
        pt_plan_input(pass, pass->work.residual, layer->feed_forward_norm, tokens, gate, 2);
    gating.outputs[0] = pt_rows_from(pass->work.hidden, tokens.first);
    plan_chunks(pass, gate_chunk, gating, pt_matrix_chunks(&gate->matrix));
    pt_plan_residual(
        pass, pt_plan_input(pass, pass->work.hidden, NULL, tokens, &layer->linears[PT_DOWN], 1));
}
