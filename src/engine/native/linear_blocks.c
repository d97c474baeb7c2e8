// Norms, matrix products and the feed-forward block.
#include "engine/native/blocks.h"

pt_stage pt_stage_reading(const pt_pass *pass, pt_rows source, pt_range tokens,
                          const pt_linear *linears, size_t count) {
    pt_input input = pass->work.input;
    input.tokens = tokens.count;
    input.columns = linears->matrix.columns;
    input.values = pt_row(source, tokens.first);
    input.stride = source.stride;
    for (size_t i = 0; i < count; i++)
        input.paths |= pt_matrix_path(&pass->kernels, &linears[i].matrix, tokens.count);
    return (pt_stage){.tokens = tokens, .input = input, .linears = linears, .linear_count = count};
}

enum { PREPARED_TOKENS = 32, PREFETCHED_TOKENS = 2 };

// Items go column by column, so that a worker mostly reads the values that it wrote itself.
static void prepare_piece(const void *context, size_t item, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    const pt_input *input = &stage->input;
    size_t pieces = pt_divide_up(input->tokens, PREPARED_TOKENS);
    size_t group = item / pieces;
    size_t first = item % pieces * PREPARED_TOKENS;
    for (size_t token = first; token < pt_min(first + PREPARED_TOKENS, input->tokens); token++) {
        const float *later = input->values + group * PT_GROUP_COLUMNS +
                             pt_min(token + PREFETCHED_TOKENS, input->tokens - 1) * input->stride;
        for (size_t i = 0; i < PT_GROUP_COLUMNS; i += PT_CACHE_LINE / sizeof *later)
            __builtin_prefetch(later + i);
        pt_input_prepare_group(&stage->pass->kernels, input, token, group);
    }
}

void pt_plan_preparation(pt_pass *pass, pt_stage stage) {
    pt_plan_step(pass, prepare_piece, stage,
                 pt_input_groups(&stage.input) * pt_divide_up(stage.tokens.count, PREPARED_TOKENS));
}

static void normalize_token(const void *context, size_t token, size_t worker) {
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    pt_input input = stage->input;
    float *normalized = pt_row(pass->work.normalized, stage->tokens.first + token);
    if (!(input.paths & PT_PATH_FLOATS)) {
        // Only the quantized forms are read again, so the floats need not leave this core.
        input.values = normalized = pt_workspace_scratch(&pass->work, worker)->values;
        input.stride = 0;
    }
    pass->kernels.normalize(pt_row(pass->work.residual, stage->tokens.first + token), stage->norm,
                            input.columns, pass->model->norm_epsilon, normalized);
    pt_input_prepare(&pass->kernels, &input, token);
}

pt_stage pt_plan_normalized(pt_pass *pass, const float *norm, pt_range tokens,
                            const pt_linear *linears, size_t count) {
    pt_stage stage = pt_stage_reading(pass, pass->work.normalized, tokens, linears, count);
    stage.norm = norm;
    pt_plan_step(pass, normalize_token, stage, tokens.count);
    return stage;
}

static void apply_linear(const pt_stage *stage, const pt_linear *linear, size_t chunk,
                         pt_output out) {
    pt_matrix_multiply(&stage->pass->kernels, &linear->matrix, chunk, &stage->input, out);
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

static void multiply_chunk(const void *context, size_t chunk, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    size_t which = linear_of(stage, &chunk);
    apply_linear(stage, &stage->linears[which], chunk, chunk_output(stage, which, chunk));
}

void pt_plan_products(pt_pass *pass, pt_stage stage) {
    size_t chunks = 0;
    for (size_t i = 0; i < stage.linear_count; i++)
        chunks += pt_matrix_chunks(&stage.linears[i].matrix);
    pt_plan_step(pass, multiply_chunk, stage, chunks)->reads = chunk_weights;
}

void pt_plan_residual(pt_pass *pass, pt_stage stage) {
    stage.outputs[0] = pt_rows_from(pass->work.residual, stage.tokens.first);
    stage.accumulate = true;
    pt_plan_products(pass, stage);
}

static void gate_chunk(const void *context, size_t chunk, size_t worker) {
    const pt_stage *stage = context;
    size_t tokens = stage->tokens.count;
    float *gate = pt_workspace_scratch(&stage->pass->work, worker)->values;
    float *up = gate + tokens * PT_CHUNK_ROWS;
    apply_linear(stage, &stage->linears[0], chunk, (pt_output){gate, PT_CHUNK_ROWS, tokens, false});
    apply_linear(stage, &stage->linears[1], chunk, (pt_output){up, PT_CHUNK_ROWS, tokens, false});
    pt_output out = chunk_output(stage, 0, chunk);
    stage->pass->kernels.swiglu(gate, up, &out);
}

void pt_plan_feed_forward(pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    const pt_linear *gate = &layer->linears[PT_GATE];
    pt_stage gating = pt_plan_normalized(pass, layer->feed_forward_norm, tokens, gate, 2);
    gating.outputs[0] = pt_rows_from(pass->work.hidden, tokens.first);
    pt_plan_step(pass, gate_chunk, gating, pt_matrix_chunks(&gate->matrix))->reads = chunk_weights;

    pt_stage down = pt_stage_reading(pass, pass->work.hidden, tokens, &layer->linears[PT_DOWN], 1);
    pt_plan_preparation(pass, down);
    pt_plan_residual(pass, down);
}
