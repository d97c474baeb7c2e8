#include "engine/native/recurrence.h"

#include <math.h>

enum { CHUNK_TOKENS = 32 }; // Their rows stay in the first-level cache.

static size_t history_floats(const pt_model_plan *plan, size_t channels) {
    return (plan->taps - 1) * channels;
}

static pt_float_rows columns(pt_rows rows, size_t first, size_t count) {
    return (pt_float_rows){rows.values + first, rows.stride, count};
}

// A part is 64 channels. The inputs are a gate before the convolution, one after it, and values.
static void convolve_chunk(const pt_run *run) {
    const pt_model_plan *plan = &run->model->plan;
    size_t first = run->part * PT_CHUNK_ROWS;
    pt_float_rows before = columns(run->inputs, first, PT_CHUNK_ROWS);
    pt_float_rows after = columns(run->inputs, plan->width + first, PT_CHUNK_ROWS);
    pt_float_rows values = columns(run->inputs, 2 * (size_t)plan->width + first, PT_CHUNK_ROWS);
    pt_float_rows mixed = columns(run->results, first, PT_CHUNK_ROWS);
    pt_output out = {run->results.values + first, run->results.stride, run->tokens, false};
    run->kernels->gate(PT_IDENTITY, &before, &values, &out);
    run->kernels->convolve(run->layer->vectors[PT_TENSOR_CONVOLUTION_TAPS] + first * plan->taps,
                           plan->taps, run->state, &mixed, &out);
    run->kernels->gate(PT_IDENTITY, &after, &mixed, &out);
}

// Convolves one head of the inputs into rows of `out`, and returns where the next history starts.
static float *filter_head(const pt_run *run, size_t head, float *history, float *out) {
    const pt_model_plan *plan = &run->model->plan;
    size_t size = plan->delta.head_size;
    for (size_t at = 0; at < size; at += PT_CHUNK_ROWS) {
        size_t first = head * size + at;
        pt_float_rows input = columns(run->inputs, first, PT_CHUNK_ROWS);
        run->kernels->convolve(run->layer->vectors[PT_TENSOR_DELTA_TAPS] + first * plan->taps,
                               plan->taps, history, &input,
                               &(pt_output){out + at, size, run->tokens, false});
        history += history_floats(plan, PT_CHUNK_ROWS);
    }
    run->kernels->gate(PT_SILU, &(pt_float_rows){out, size, size}, NULL,
                       &(pt_output){out, size, run->tokens, false});
    return history;
}

static void normalize_heads(const pt_run *run, const float *weights, float epsilon, float *rows) {
    size_t size = run->model->plan.delta.head_size;
    for (float *row = rows; row < rows + run->tokens * size; row += size)
        run->kernels->normalize(row, weights, size, epsilon, row);
}

static void set_lengths(const pt_run *run, float length, float *rows) {
    size_t size = run->model->plan.delta.head_size;
    float weights[PT_MAX_HEAD_SIZE];
    for (size_t i = 0; i < size; i++)
        weights[i] = length / sqrtf((float)size);
    normalize_heads(run, weights, run->model->plan.norm_epsilon / (float)size, rows);
}

static void find_gates(const pt_run *run, size_t head, float *decays, float *strengths) {
    const pt_layer *layer = run->layer;
    size_t steps_at = pt_layer_input_start(layer, PT_DELTA_STEP) + head;
    size_t strengths_at = pt_layer_input_start(layer, PT_DELTA_STRENGTH) + head;
    for (size_t token = 0; token < run->tokens; token++) {
        const float *row = pt_row(run->inputs, token);
        float step = row[steps_at] + layer->vectors[PT_TENSOR_DELTA_STEP_BIAS][head];
        float softplus = fmaxf(step, 0) + log1pf(expf(-fabsf(step)));
        decays[token] = expf(layer->vectors[PT_TENSOR_DELTA_RATES][head] * softplus);
        strengths[token] = 1 / (1 + expf(-row[strengths_at]));
    }
}

// A part is a key head and the value heads that share it. Its state is the history of its queries
// and keys, then each value head's history and matrix.
static void update_chunk(const pt_run *run) {
    const pt_model_plan *plan = &run->model->plan;
    size_t size = plan->delta.head_size;
    size_t key_heads = plan->delta.key_heads;
    float *queries = run->scratch;
    float *keys = queries + CHUNK_TOKENS * size;
    float *values = keys + CHUNK_TOKENS * size;
    float *recalled = values + CHUNK_TOKENS * size;
    float *state = filter_head(run, run->part, run->state, queries);
    state = filter_head(run, key_heads + run->part, state, keys);
    set_lengths(run, 1 / sqrtf((float)size), queries);
    set_lengths(run, 1, keys);

    for (size_t head = run->part; head < plan->delta.value_heads; head += key_heads) {
        float decays[CHUNK_TOKENS];
        float strengths[CHUNK_TOKENS];
        find_gates(run, head, decays, strengths);
        state = filter_head(run, 2 * key_heads + head, state, values);
        run->kernels->delta_rule(state,
                                 &(pt_delta_rows){queries, keys, values, decays, strengths, size},
                                 &(pt_output){recalled, size, run->tokens, false});
        state += size * size;

        normalize_heads(run, run->layer->vectors[PT_TENSOR_DELTA_NORM], plan->norm_epsilon,
                        recalled);
        pt_float_rows gates = columns(
            run->inputs, pt_layer_input_start(run->layer, PT_DELTA_GATE) + head * size, size);
        pt_output out = {run->results.values + head * size, run->results.stride, run->tokens,
                         false};
        run->kernels->gate(PT_SILU, &gates, &(pt_float_rows){recalled, size, size}, &out);
    }
}

void pt_recurrence_advance(const pt_run *run) {
    pt_run chunk = *run;
    for (size_t done = 0; done < run->tokens; done += CHUNK_TOKENS) {
        chunk.inputs = pt_rows_from(run->inputs, done);
        chunk.results = pt_rows_from(run->results, done);
        chunk.tokens = pt_min(CHUNK_TOKENS, run->tokens - done);
        (run->layer->plan.mixer == PT_MIX_DELTA ? update_chunk : convolve_chunk)(&chunk);
    }
}

pt_recurrence pt_recurrence_of(const pt_model_plan *plan) {
    if (plan->family->recurrence == PT_MIX_CONVOLUTION)
        return (pt_recurrence){plan->width / PT_CHUNK_ROWS, history_floats(plan, PT_CHUNK_ROWS), 0};
    if (plan->family->recurrence != PT_MIX_DELTA)
        return (pt_recurrence){0};
    size_t size = plan->delta.head_size;
    size_t sharing = plan->delta.value_heads / plan->delta.key_heads;
    return (pt_recurrence){plan->delta.key_heads,
                           history_floats(plan, (2 + sharing) * size) + sharing * size * size,
                           4 * size * CHUNK_TOKENS};
}
