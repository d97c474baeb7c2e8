// The kernels that work along a row of activations.
//
// Needs: GATE_VECTORS (how many to work on at once), sum_floats(values), sum_ints(values),
// swap_lanes(values, distance), minimum(a, b), exchange_columns(block), store_f16(target, values),
// store_block(codes, values), and what quantize.h needs.
#pragma once

#include <math.h>

#include "kernels/vector/quantize.h"

static float quantize(const float *values, size_t count, int8_t *codes) {
    float peak = peak_of(values, count);
    for (size_t at = 0; at < count; at += PT_BLOCK_COLUMNS) {
        vint rounded[BLOCK_VECTORS];
        round_block(values + at, pt_int8_gain(peak), rounded);
        store_block(codes + at, rounded);
    }
    return pt_int8_scale(peak);
}

static void quantize_blocks(const float *values, size_t count, pt_block *blocks) {
    for (size_t at = 0; at < count; at += PT_BLOCK_COLUMNS, blocks++) {
        float peak = peak_of(values + at, PT_BLOCK_COLUMNS);
        vint rounded[BLOCK_VECTORS];
        round_block(values + at, pt_int8_gain(peak), rounded);
        store_block(blocks->codes, rounded);
        vbits halves[2] = {0};
        UNROLL
        for (size_t i = 0; i < BLOCK_VECTORS; i++)
            halves[i * LANES / 16] += (vbits)rounded[i];
        // A value that is not finite rounds to anything; 16 bits keep its sum from overflowing.
        pt_block_finish(blocks, pt_int8_scale(peak), (int16_t)sum_ints((vint)halves[0]),
                        (int16_t)sum_ints((vint)halves[1]));
    }
}

PT_INLINE void rotation_stage(vfloat *vectors, size_t count, size_t distance) {
    UNROLL
    for (size_t i = 0; i < count; i++) {
        if (distance < LANES) {
            vfloat signs = choose((lane_numbers() & (int32_t)distance) != 0, splat(-1), splat(1));
            vectors[i] = fused(vectors[i], signs, swap_lanes(vectors[i], distance));
        } else if (!(i & distance / LANES)) {
            vfloat other = vectors[i + distance / LANES];
            vectors[i + distance / LANES] = vectors[i] - other;
            vectors[i] += other;
        }
    }
}

PT_INLINE void rotate(const float *values, size_t count, size_t span, float *out) {
    size_t size = span / LANES;
    for (size_t at = 0; at < count; at += span) {
        vfloat vectors[CHUNK_VECTORS];
        UNROLL
        for (size_t i = 0; i < size; i++)
            vectors[i] = load(values + at + i * LANES);
        if (span == PT_BLOCK_COLUMNS) {
            rotation_stage(vectors, size, 4);
            exchange_columns(vectors);
        } else {
            rotation_stage(vectors, size, 1);
            rotation_stage(vectors, size, 2);
        }
        UNROLL
        for (size_t distance = 4; distance < span; distance *= 2)
            rotation_stage(vectors, size, distance);
        UNROLL
        for (size_t i = 0; i < size; i++)
            store(out + at + i * LANES, vectors[i]);
    }
}

static void rotate_blocks(const float *values, size_t count, float *out) {
    rotate(values, count, PT_BLOCK_COLUMNS, out);
}

static void rotate_head(float *values, size_t count) {
    rotate(values, count, PT_CHUNK_ROWS, values);
}

static void to_f16(const float *values, size_t count, uint16_t *out) {
    for (size_t at = 0; at < count; at += LANES)
        store_f16(out + at,
                  minimum(maximum(load(values + at), splat(-PT_F16_MAX)), splat(PT_F16_MAX)));
}

static void normalize(const float *values, const float *weights, size_t count, float epsilon,
                      float *out) {
    enum { STEP = 4 * LANES };
    size_t whole = count / STEP * STEP;
    vfloat partial[4] = {0};
    for (size_t at = 0; at < whole; at += STEP) {
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            vfloat vector = load(values + at + i * LANES);
            partial[i] = fused(vector, vector, partial[i]);
        }
    }
    float squares = sum_floats((partial[0] + partial[1]) + (partial[2] + partial[3]));
    for (size_t at = whole; at < count; at++)
        squares += values[at] * values[at];
    float scale = 1 / sqrtf(squares / (float)count + epsilon);
    for (size_t at = 0; at < whole; at += LANES)
        store(out + at, load(values + at) * scale * load(weights + at));
    for (size_t at = whole; at < count; at++)
        out[at] = values[at] * scale * weights[at];
}

// Powers beyond this are cut off: far from mattering, and far from slow subnormal products.
#define POWER_LIMIT 80.0F

// 2^x within 3 parts in a million, for |x| <= POWER_LIMIT.
PT_INLINE vfloat power_of_two(vfloat x) {
    // Adding this leaves the nearest integer in the low bits.
    const float shifter = 0x1.8p23F;
    vfloat shifted = x + shifter;
    vfloat fraction = x - (shifted - shifter);
    vfloat power = fused(fraction, splat(0.009582853F), splat(0.055906426F));
    power = fused(fraction, power, splat(0.24024099F));
    power = fused(fraction, power, splat(0.6931242F));
    power = fused(fraction, power, splat(1));
    return (vfloat)((vbits)power + ((vbits)shifted << 23));
}

PT_INLINE vfloat limited_power_of_two(vfloat x) {
    return power_of_two(minimum(maximum(x, splat(-POWER_LIMIT)), splat(POWER_LIMIT)));
}

PT_INLINE vfloat activate(pt_activation activation, vfloat x, vfloat value) {
    if (activation == PT_IDENTITY)
        return x * value;
    vfloat slope = splat((float)-M_LOG2E);
    if (activation == PT_GELU)
        slope = fused(x * x, slope * PT_GELU_CUBIC, slope * PT_GELU_LINEAR);
    return (activation == PT_SIGMOID ? value : x * value) / (1 + limited_power_of_two(x * slope));
}

// `out` may alias the inputs, so the compiler overlaps only the vectors loaded before a store.
PT_INLINE void gate_span(pt_activation activation, size_t span, const float *gates,
                         const float *values, float *out) {
    size_t step = pt_min(span, (size_t)GATE_VECTORS * LANES);
    UNROLL
    for (size_t first = 0; first < span; first += step) {
        vfloat results[GATE_VECTORS];
        UNROLL
        for (size_t at = 0; at < step; at += LANES)
            results[at / LANES] =
                activate(activation, load(gates + first + at), load(values + first + at));
        UNROLL
        for (size_t at = 0; at < step; at += LANES)
            store(out + first + at, results[at / LANES]);
    }
}

PT_INLINE void gate_columns(pt_activation activation, size_t span, size_t first,
                            const pt_float_rows *gates, const pt_float_rows *values,
                            pt_output out) {
    float ones[PT_CHUNK_ROWS];
    for (size_t at = 0; at < span && !values; at += LANES)
        store(ones + at, splat(1));
    pt_float_rows left = {gates->values + first, gates->stride, span};
    pt_float_rows right = {values ? values->values + first : ones, values ? values->stride : 0,
                           span};
    for (size_t row = 0; row < out.rows; row++)
        gate_span(activation, span, left.values + row * left.stride,
                  right.values + row * right.stride, out.values + row * out.stride + first);
}

PT_INLINE void gate_rows(pt_activation activation, const pt_float_rows *gates,
                         const pt_float_rows *values, const pt_output *out) {
    size_t first = 0;
    for (; first + PT_CHUNK_ROWS <= gates->depth; first += PT_CHUNK_ROWS)
        gate_columns(activation, PT_CHUNK_ROWS, first, gates, values, *out);
    for (; first < gates->depth; first += LANES)
        gate_columns(activation, LANES, first, gates, values, *out);
}

static void gate(pt_activation activation, const pt_float_rows *gates, const pt_float_rows *values,
                 const pt_output *out) {
    if (activation == PT_SILU)
        gate_rows(PT_SILU, gates, values, out);
    else if (activation == PT_GELU)
        gate_rows(PT_GELU, gates, values, out);
    else if (activation == PT_SIGMOID)
        gate_rows(PT_SIGMOID, gates, values, out);
    else
        gate_rows(PT_IDENTITY, gates, values, out);
}

static void soft_cap(float cap, const pt_output *rows) {
    float slope = (float)(2 * M_LOG2E) / cap;
    for (size_t row = 0; row < rows->rows; row++) {
        float *values = rows->values + row * rows->stride;
        UNROLL
        for (size_t at = 0; at < PT_CHUNK_ROWS; at += LANES) {
            vfloat power = limited_power_of_two(load(values + at) * slope);
            store(values + at, (power - 1) / (power + 1) * cap);
        }
    }
}

// Which of a row's scores count. Each lane holds the bounds less its own number.
typedef struct score_mask {
    bool hides_first, hides_last;
    vint hidden, visible;
} score_mask;

// `scores` in the lanes from `key` that count, and `other` elsewhere.
PT_INLINE vfloat masked(score_mask mask, size_t key, vfloat scores, vfloat other) {
    vint counted = mask.visible > (int32_t)key;
    if (mask.hides_first)
        counted &= mask.hidden <= (int32_t)key;
    return mask.hides_last ? choose(counted, scores, other) : scores;
}

PT_INLINE void softmax_row(bool hides_first, bool hides_last, float *scores, const float *factors,
                           pt_softmax *state, float *results, size_t width) {
    score_mask mask = {hides_first, hides_last, (int32_t)state->hidden - lane_numbers(),
                       (int32_t)state->visible - lane_numbers()};
    vfloat peaks = splat(state->largest);
    UNROLL
    for (size_t key = 0; key < PT_CHUNK_ROWS; key += LANES)
        peaks = maximum(masked(mask, key, load(scores + key), peaks), peaks);
    float largest = largest_lane(peaks);
    if (largest > state->largest) {
        vfloat fade = power_of_two(maximum(splat(state->largest - largest), splat(-POWER_LIMIT)));
        for (size_t at = 0; at < width; at += LANES)
            store(results + at, load(results + at) * fade);
        state->sum *= fade[0];
        state->largest = largest;
    }
    vfloat sums = splat(0);
    UNROLL
    for (size_t key = 0; key < PT_CHUNK_ROWS; key += LANES) {
        vfloat weights = power_of_two(maximum(load(scores + key) - largest, splat(-POWER_LIMIT)));
        weights = masked(mask, key, weights, splat(0));
        sums += weights;
        store(scores + key, factors ? weights * load(factors + key) : weights);
    }
    state->sum += sum_floats(sums);
}

// Not inlined, so that this rare case takes no registers from the others.
__attribute__((noinline)) static void softmax_window(float *scores, const float *factors,
                                                     pt_softmax *state, float *results,
                                                     size_t width) {
    if (factors)
        softmax_row(true, true, scores, factors, state, results, width);
    else
        softmax_row(true, true, scores, NULL, state, results, width);
}

static void softmax_step(float *scores, const float *factors, size_t rows, pt_softmax *states,
                         float *results, size_t width) {
    for (size_t row = 0; row < rows; row++, scores += PT_CHUNK_ROWS, results += width) {
        if (states[row].hidden)
            softmax_window(scores, factors, &states[row], results, width);
        else if (states[row].visible < PT_CHUNK_ROWS)
            softmax_row(false, true, scores, factors, &states[row], results, width);
        else if (factors)
            softmax_row(false, false, scores, factors, &states[row], results, width);
        else
            softmax_row(false, false, scores, NULL, &states[row], results, width);
    }
}

static void install_rows(pt_kernels *kernels) {
    kernels->quantize = quantize;
    kernels->quantize_blocks = quantize_blocks;
    kernels->rotate_blocks = rotate_blocks;
    kernels->rotate_head = rotate_head;
    kernels->to_f16 = to_f16;
    kernels->normalize = normalize;
    kernels->gate = gate;
    kernels->soft_cap = soft_cap;
    kernels->softmax_step = softmax_step;
}
