// The panel kernel: pure int8 products, scaled once at the end. Prefill and 8-bit attention use it.
//
// Needs: PANEL_ROWS, PANEL_VECTORS, PANEL_RUN, ROW_INTERLEAVE, SIGNED_BIAS, sum_tile(),
// store_block(codes, values), and what quantize.h needs.
#pragma once

#include "kernels/vector/quantize.h"

PT_INLINE pt_row_scale quantize_row(const float *values, size_t depth, int8_t *target,
                                    float *remainders) {
    float peak = peak_of(values, depth);
    float scale = pt_int8_scale(peak);
    vbits sums = {0};
    for (size_t at = 0; at < depth; at += PT_BLOCK_COLUMNS) {
        vint rounded[BLOCK_VECTORS];
        int8_t codes[PT_BLOCK_COLUMNS];
        round_block(values + at, pt_int8_gain(peak), rounded);
        store_block(codes, rounded);
        size_t run = ROW_INTERLEAVE > 1 ? PANEL_RUN : PT_BLOCK_COLUMNS;
        UNROLL
        for (size_t i = 0; i < PT_BLOCK_COLUMNS; i += run)
            memcpy(target + (at + i) * ROW_INTERLEAVE, codes + i, run);
        UNROLL
        for (size_t i = 0; i < BLOCK_VECTORS; i++) {
            sums -= (vbits)rounded[i];
            if (remainders)
                store(remainders + at + i * LANES,
                      fused(to_float(rounded[i]), splat(-scale), load(values + at + i * LANES)));
        }
    }
    return (pt_row_scale){scale, SIGNED_BIAS ? (int16_t)sum_ints((vint)sums) : 0};
}

static void quantize_rows(const float *values, size_t first_row, size_t rows,
                          const pt_int8_rows *out, float *remainders) {
    size_t depth = out->depth;
    for (size_t i = 0; i < rows; i++, values += depth) {
        size_t row = first_row + i;
        size_t member = row % ROW_INTERLEAVE;
        int8_t *target = out->codes + (row - member) * depth + member * PANEL_RUN;
        out->scales[row] = remainders ? quantize_row(values, depth, target, remainders + i * depth)
                                      : quantize_row(values, depth, target, NULL);
    }
}

PT_INLINE void scale_tile(size_t rows, vfloat sums[PANEL_ROWS][PANEL_VECTORS],
                          const float *column_scales, const pt_row_scale *row_scales, float *out,
                          size_t stride, bool accumulate) {
    UNROLL
    for (size_t vector = 0; vector < PANEL_VECTORS; vector++) {
        vfloat scales = load(column_scales + vector * LANES);
        UNROLL
        for (size_t row = 0; row < rows; row++)
            sums[row][vector] *= scales;
    }
    UNROLL
    for (size_t row = 0; row < rows; row++, out += stride) {
        vfloat scale = splat(row_scales[row].scale);
        UNROLL
        for (size_t i = 0; i < PANEL_VECTORS; i++)
            sums[row][i] = accumulate ? fused(sums[row][i], scale, load(out + i * LANES))
                                      : sums[row][i] * scale;
        UNROLL
        for (size_t i = 0; i < PANEL_VECTORS; i++)
            store(out + i * LANES, sums[row][i]);
    }
}

PT_INLINE void multiply_panel_rows(size_t rows, const pt_panel *panel, const int8_t *codes,
                                   const pt_row_scale *scales, size_t depth, float *out,
                                   size_t stride, bool accumulate) {
    for (size_t column = 0; column < PT_CHUNK_ROWS; column += (size_t)PANEL_VECTORS * LANES) {
        vfloat sums[PANEL_ROWS][PANEL_VECTORS];
        sum_tile(rows, panel->codes + column * PANEL_RUN, codes, scales, depth, sums);
        if (accumulate)
            scale_tile(rows, sums, panel->scales + column, scales, out + column, stride, true);
        else
            scale_tile(rows, sums, panel->scales + column, scales, out + column, stride, false);
    }
}

static void multiply_panel(const pt_panel *panel, const pt_int8_rows *input, const pt_output *out) {
    // The upcoming bytes are fetched in even shares, so that no burst stalls the products.
    size_t share =
        pt_round_up(panel->upcoming_size / pt_divide_up(out->rows, PANEL_ROWS) + 1, PT_CACHE_LINE);
    size_t fetched = 0;
    for (size_t row = 0; row < out->rows; row += PANEL_ROWS) {
        for (size_t end = pt_min(fetched + share, panel->upcoming_size); fetched < end;
             fetched += PT_CACHE_LINE)
            __builtin_prefetch(panel->upcoming + fetched, 0, 2);
        WITH_COUNT(pt_min(PANEL_ROWS, out->rows - row), PANEL_ROWS, multiply_panel_rows, panel,
                   input->codes + row * input->depth, input->scales + row, input->depth,
                   out->values + row * out->stride, out->stride, out->accumulate)
    }
}

static void install_panel(pt_kernels *kernels) {
    kernels->quantize_rows = quantize_rows;
    kernels->multiply_panel = multiply_panel;
    kernels->panel_run = PANEL_RUN;
    kernels->panel_bias = SIGNED_BIAS;
}
