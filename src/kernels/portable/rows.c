// The kernels that work along a row of activations, in plain C.
#include <math.h>

#include "kernels/kernels.h"

static float quantize(const float *values, size_t count, int8_t *codes) {
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fabsf(values[i]) > peak ? fabsf(values[i]) : peak;
    float gain = pt_int8_gain(peak);
    for (size_t i = 0; i < count; i++)
        codes[i] = (int8_t)lrintf(values[i] * gain);
    return pt_int8_scale(peak);
}

static void quantize_blocks(const float *values, size_t count, pt_block *blocks) {
    for (size_t at = 0; at < count; at += PT_BLOCK_COLUMNS, blocks++) {
        float scale = quantize(values + at, PT_BLOCK_COLUMNS, blocks->codes);
        int32_t sums[2] = {0};
        for (size_t i = 0; i < PT_BLOCK_COLUMNS; i++)
            sums[i / 16] += blocks->codes[i];
        pt_block_finish(blocks, scale, sums[0], sums[1]);
    }
}

static void quantize_rows(const float *values, size_t first_row, size_t rows,
                          const pt_int8_rows *out, float *remainders) {
    size_t depth = out->depth;
    for (size_t row = 0; row < rows; row++) {
        int8_t *codes = out->codes + (first_row + row) * depth;
        float scale = quantize(values + row * depth, depth, codes);
        out->scales[first_row + row].scale = scale;
        for (size_t i = 0; i < depth && remainders; i++)
            remainders[row * depth + i] = values[row * depth + i] - scale * (float)codes[i];
    }
}

// One stage for each distance from `first` up to `span`.
static void butterflies(float *values, size_t count, size_t first, size_t span) {
    for (size_t distance = first; distance < span; distance *= 2) {
        for (size_t at = 0; at < count; at += 2 * distance) {
            for (size_t i = at; i < at + distance; i++) {
                float other = values[i + distance];
                values[i + distance] = values[i] - other;
                values[i] += other;
            }
        }
    }
}

static void rotate_blocks(const float *values, size_t count, float *out) {
    for (size_t i = 0; i < count; i++)
        out[pt_exchanged(i)] = i & 4 ? values[i - 4] - values[i] : values[i] + values[i + 4];
    butterflies(out, count, 4, PT_BLOCK_COLUMNS);
}

static void rotate_head(float *values, size_t count) {
    butterflies(values, count, 1, PT_CHUNK_ROWS);
}

static void to_f16(const float *values, size_t count, uint16_t *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = pt_f16_from_float(fminf(fmaxf(values[i], -PT_F16_MAX), PT_F16_MAX));
}

static void normalize(const float *values, const float *weights, size_t count, float epsilon,
                      float *out) {
    float squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    float scale = 1 / sqrtf(squares / (float)count + epsilon);
    for (size_t i = 0; i < count; i++)
        out[i] = values[i] * scale * weights[i];
}

static float activate(pt_activation activation, float x, float value) {
    if (activation == PT_IDENTITY)
        return x * value;
    float logit = activation == PT_GELU ? x * (PT_GELU_LINEAR + PT_GELU_CUBIC * x * x) : x;
    return (activation == PT_SIGMOID ? value : x * value) / (1 + expf(-logit));
}

static void gate(pt_activation activation, const pt_float_rows *gates, const pt_float_rows *values,
                 const pt_output *out) {
    for (size_t row = 0; row < out->rows; row++)
        for (size_t i = 0; i < gates->depth; i++)
            out->values[row * out->stride + i] =
                activate(activation, gates->values[row * gates->stride + i],
                         values ? values->values[row * values->stride + i] : 1);
}

static void soft_cap(float cap, const pt_output *rows) {
    for (size_t row = 0; row < rows->rows; row++) {
        float *values = rows->values + row * rows->stride;
        for (size_t i = 0; i < PT_CHUNK_ROWS; i++)
            values[i] = cap * tanhf(values[i] / cap);
    }
}

static void softmax_row(float *scores, const float *factors, pt_softmax *state, float *results,
                        size_t width) {
    float largest = state->largest;
    for (size_t key = state->hidden; key < state->visible; key++)
        largest = scores[key] > largest ? scores[key] : largest;
    float fade = exp2f(state->largest - largest);
    for (size_t i = 0; i < width; i++)
        results[i] *= fade;
    state->largest = largest;
    state->sum *= fade;
    for (size_t key = 0; key < PT_CHUNK_ROWS; key++) {
        bool counts = key >= state->hidden && key < state->visible;
        float weight = counts ? exp2f(scores[key] - largest) : 0;
        state->sum += weight;
        scores[key] = factors ? weight * factors[key] : weight;
    }
}

static void softmax_step(float *scores, const float *factors, size_t rows, pt_softmax *states,
                         float *results, size_t width) {
    for (size_t row = 0; row < rows; row++)
        softmax_row(scores + row * PT_CHUNK_ROWS, factors, &states[row], results + row * width,
                    width);
}

void pt_install_portable_rows(pt_kernels *kernels) {
    kernels->quantize_blocks = quantize_blocks;
    kernels->quantize = quantize;
    kernels->quantize_rows = quantize_rows;
    kernels->rotate_blocks = rotate_blocks;
    kernels->rotate_head = rotate_head;
    kernels->to_f16 = to_f16;
    kernels->normalize = normalize;
    kernels->gate = gate;
    kernels->soft_cap = soft_cap;
    kernels->softmax_step = softmax_step;
}
