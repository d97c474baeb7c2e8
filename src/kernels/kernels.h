// The table of kernels. It starts as portable C, and each instruction set overwrites what it does
// better. Kernels keep no state, and a row's result never depends on the rows computed with it.
#pragma once

#include "kernels/layout.h"
#include "kernels/tiers.h"

// 32 activations with a scale of their own, for the direct kernel.
typedef struct pt_block {
    int8_t codes[PT_BLOCK_COLUMNS];
    float scale;
    float sum;                 // Of the values that the codes stand for.
    int32_t negated_sum;       // Of the codes, to cancel a zero point.
    int32_t negated_first_sum; // Of the first 16 codes.
} pt_block;

static inline void pt_block_finish(pt_block *block, float scale, int32_t first_sum,
                                   int32_t second_sum) {
    block->scale = scale;
    block->sum = scale * (float)(first_sum + second_sum);
    block->negated_sum = -(first_sum + second_sum);
    block->negated_first_sum = -first_sum;
}

// Activations are rounded to -127..127. Those so small that the gain would overflow become zero.
static inline float pt_int8_gain(float peak) {
    return peak > 0x1p-120F ? 127 / peak : 0;
}

static inline float pt_int8_scale(float peak) {
    return peak * (1.0F / 127);
}

#define PT_F16_MAX 65504.0F

typedef struct pt_row_scale {
    float scale;
    int32_t negated_sum; // Of the codes; set only by tiers with a panel_bias.
} pt_row_scale;

// Rows of `depth` int8 values with one scale each. Depth is a multiple of 32, up to 256. The order
// of the codes is the tier's own, and needs room for an even number of rows.
typedef struct pt_int8_rows {
    int8_t *codes;
    pt_row_scale *scales;
    size_t depth;
} pt_int8_rows;

// 64 int8 columns with one scale each, as deep as the rows that they multiply.
typedef struct pt_panel {
    const uint8_t *codes; // In the order of pt_panel_index.
    const float *scales;
    const uint8_t *upcoming; // What the caller reads next, to prefetch meanwhile.
    size_t upcoming_size;
} pt_panel;

typedef struct pt_float_rows {
    const float *values;
    size_t stride;
    size_t depth;
} pt_float_rows;

// Where a product's 64 values a row go.
typedef struct pt_output {
    float *values;
    size_t stride;
    size_t rows;
    bool accumulate; // Add to what is there.
} pt_output;

// A softmax in base 2 that takes its scores 64 at a time.
typedef struct pt_softmax {
    float largest;
    float sum;      // Of 2^(score - largest).
    size_t visible; // Of the next 64 scores, those in [hidden, visible) count: possibly none.
    size_t hidden;
} pt_softmax;

#define PT_SOFTMAX_START ((pt_softmax){.largest = -0x1p127F})

// GELU is the form with tanh.
typedef enum pt_activation { PT_IDENTITY, PT_SILU, PT_GELU, PT_SIGMOID } pt_activation;

// GELU(x) = x * sigmoid(x * (PT_GELU_LINEAR + PT_GELU_CUBIC * x^2)).
#define PT_GELU_LINEAR 1.5957691216F
#define PT_GELU_CUBIC (0.044715F * PT_GELU_LINEAR)

enum { PT_MAX_TAPS = 7 };

// What one head of the gated delta rule reads. Queries and keys come normalized.
typedef struct pt_delta_rows {
    const float *queries, *keys, *values; // [token][size]
    const float *decays, *strengths;      // [token]
    size_t size;                          // 64, 128 or 256.
} pt_delta_rows;

// The rule's state is [value / 16][key][value % 16] on every tier. Such a strip of values needs
// nothing of the others, so it stays in the first-level cache for all of a call's tokens.
enum { PT_DELTA_STRIP = 16 };

// The column's number with bits 0 and 2 exchanged.
static inline size_t pt_exchanged(size_t column) {
    return (column & ~(size_t)5) | (column & 1) << 2 | (column >> 2 & 1);
}

// A rotated weight is at most this many steps of its panel, which leaves room for rounding.
enum { PT_PANEL_RANGE = 126 };

typedef struct pt_kernels {
    // The group times activations quantized as [out->rows][8 blocks]. Exact in the weights.
    void (*multiply_direct)(const pt_group *group, const pt_block *input, const pt_output *out);

    // Rotates a group's rows like rotate_blocks, and rounds them to steps of 16 * scales[row].
    // NULL where the direct kernel is faster for any number of tokens.
    void (*unpack_panel)(const pt_group *group, const float *scales, uint8_t *codes);
    void (*multiply_panel)(const pt_panel *panel, const pt_int8_rows *input, const pt_output *out);
    uint8_t panel_run;  // How many codes of one column lie together.
    uint8_t panel_bias; // Added to each code, for instructions that need one side unsigned.

    // `panel` is [input->depth][64] of F32, F16 or BF16.
    void (*multiply_floats)(pt_tensor_type type, const void *panel, const pt_float_rows *input,
                            const pt_output *out);

    // These take a multiple of 32 values.
    void (*quantize_blocks)(const float *values, size_t count, pt_block *blocks);
    float (*quantize)(const float *values, size_t count, int8_t *codes); // Returns the scale.
    // What rounding lost goes to `remainders`, which may be NULL or `values`.
    void (*quantize_rows)(const float *values, size_t first_row, size_t rows,
                          const pt_int8_rows *out, float *remainders);
    void (*to_f16)(const float *values, size_t count, uint16_t *out); // Saturates.

    // Unnormalized Hadamard transforms, which spread an outlier and keep a product. A block has two
    // of 16 columns, over bits 0, 2, 3 and 4 of the column's number, and its results come with bits
    // 0 and 2 exchanged: that is the cheapest one to apply to packed weights.
    void (*rotate_blocks)(const float *values, size_t count, float *out);
    void (*rotate_head)(float *values, size_t count); // Transforms each 64 neighbours.

    // out = values / sqrt(mean square + epsilon) * weights.
    void (*normalize)(const float *values, const float *weights, size_t count, float epsilon,
                      float *out);

    // out = activation(gates) * values, for rows of gates->depth, a multiple of 16. NULL `values`
    // are ones. `out` may be the same memory as either input.
    void (*gate)(pt_activation activation, const pt_float_rows *gates, const pt_float_rows *values,
                 const pt_output *out);

    // x = cap * tanh(x / cap), for rows of 64.
    void (*soft_cap)(float cap, const pt_output *rows);

    // Turns rows of 64 scores into weights, times factors[key] unless that is NULL. A row's `width`
    // results so far are rescaled when its largest score rises.
    void (*softmax_step)(float *scores, const float *factors, size_t rows, pt_softmax *states,
                         float *results, size_t width);

    // The next two take a token a row, and give the same bits however tokens are cut into calls.

    // A causal convolution of each of 64 channels, with 2 to PT_MAX_TAPS taps. `taps` is
    // [tap_count][64] and `history` is [tap_count - 1][64], both oldest first. `out` may be the
    // same memory as `input`.
    void (*convolve)(const float *taps, size_t tap_count, float *history,
                     const pt_float_rows *input, const pt_output *out);

    // For each token: S *= decay; S += key * strength * (value - S^T key)^T; out = S^T query.
    // `state` holds S as size * size floats, aligned to a cache line and zero at first.
    void (*delta_rule)(float *state, const pt_delta_rows *input, const pt_output *out);
} pt_kernels;

// The tier must run on this processor.
void pt_kernels_init(pt_kernels *kernels, pt_tier tier);

static inline size_t pt_panel_index(const pt_kernels *kernels, size_t depth, size_t column) {
    size_t within = depth & (kernels->panel_run - 1U);
    return (depth - within) * PT_CHUNK_ROWS + column * kernels->panel_run + within;
}

void pt_install_portable_products(pt_kernels *kernels);
void pt_install_portable_rows(pt_kernels *kernels);
void pt_install_portable_recurrent(pt_kernels *kernels);
void pt_install_avx2(pt_kernels *kernels);
void pt_install_avx512(pt_kernels *kernels);
void pt_install_neon(pt_kernels *kernels);
void pt_install_dotprod(pt_kernels *kernels);
void pt_install_i8mm(pt_kernels *kernels);
