// Brings activations into the forms that matrix products read. A long batch gets a step of its own
// for that. For a short one each worker makes its own copy, which costs less than waiting would.
#include "engine/native/blocks.h"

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

static void normalize_into(const pt_stage *stage, size_t token, float *out) {
    const pt_pass *pass = stage->pass;
    pass->kernels.normalize(pt_row(stage->source, token), stage->norm, stage->input.columns,
                            pass->model->plan.norm_epsilon, out);
}

static void prepare_normalized(const void *context, size_t token, size_t worker) {
    const pt_stage *stage = context;
    const pt_workspace *work = &stage->pass->work;
    pt_input input = stage->input;
    float *normalized = pt_row(work->normalized, token);
    if (!(input.paths & PT_PATH_FLOATS)) {
        // Only the quantized forms are read again, so the floats need not leave this core.
        input.values = normalized = work->scratches[worker].normalized.values;
        input.stride = 0;
    }
    normalize_into(stage, token, normalized);
    pt_input_prepare(&stage->pass->kernels, &input, token);
}

static void read_from(pt_input *input, pt_rows rows) {
    input->values = rows.values;
    input->stride = rows.stride;
}

pt_stage pt_plan_input(pt_pass *pass, pt_rows source, const float *norm, pt_range tokens,
                       const pt_linear *linears, size_t count) {
    pt_stage stage = {.tokens = tokens,
                      .source = pt_rows_from(source, tokens.first),
                      .norm = norm,
                      .input = pass->work.input,
                      .linears = linears,
                      .linear_count = count};
    stage.input.tokens = tokens.count;
    read_from(&stage.input, norm ? pass->work.normalized : stage.source);
    for (size_t i = 0; i < count; i++) {
        if (linears[i].matrix.rows == 0)
            continue;
        stage.input.columns = linears[i].matrix.columns;
        stage.input.paths |= pt_matrix_path(&pass->kernels, &linears[i].matrix, tokens.count);
    }
    if (tokens.count <= PT_SHORT_BATCH)
        return stage;
    if (norm)
        pt_plan_step(pass, prepare_normalized, stage, tokens.count);
    else
        pt_plan_step(pass, prepare_piece, stage,
                     pt_groups_in(stage.input.columns) *
                         pt_divide_up(tokens.count, PREPARED_TOKENS));
    return stage;
}

void pt_begin_with_input(const void *context, size_t worker) {
    const pt_stage *stage = context;
    const pt_scratch *own = &stage->pass->work.scratches[worker];
    *own->input = stage->input;
    if (stage->tokens.count > PT_SHORT_BATCH)
        return;
    own->input->blocks = own->blocks;
    if (stage->norm)
        read_from(own->input, own->normalized);
    for (size_t token = 0; token < stage->tokens.count; token++) {
        if (stage->norm)
            normalize_into(stage, token, pt_row(own->normalized, token));
        pt_input_prepare(&stage->pass->kernels, own->input, token);
    }
}
