// The direct kernel: packed weights straight into dot products. Decode and short batches use it.
//
// Needs: SIGNED_BIAS, DIRECT_TOKENS, dot_quads(layout, sums, codes, activations, count), and what
// codes.h needs.
#pragma once

#include "kernels/vector/codes.h"

// Far enough ahead to cover the memory's latency.
enum { DIRECT_PREFETCH_BYTES = 4096 };

// The sum of level times activation over a block, in units of the block's scales.
PT_INLINE vfloat block_product(pt_layout layout, const vbytes codes[PT_BLOCK_QUADS],
                               const pt_block *input, const vfloat sub_scales[2]) {
    int32_t zero = pt_layout_is_signed(layout) ? SIGNED_BIAS : layout.zero;
    if (layout.sub_scales < 2)
        return to_float(dot_quads(layout, splat_int(input->negated_sum) * zero, codes, input->codes,
                                  PT_BLOCK_QUADS));
    vint first_start = splat_int(input->negated_first_sum) * zero;
    vint second_start = splat_int(input->negated_sum) * zero - first_start;
    vint first = dot_quads(layout, first_start, codes, input->codes, 4);
    vint second = dot_quads(layout, second_start, codes + 4, input->codes + 16, 4);
    return fused(to_float(first), sub_scales[0], to_float(second) * sub_scales[1]);
}

typedef vfloat tile_sums[DIRECT_TOKENS][TILE_VECTORS];

PT_INLINE void add_block(size_t tokens, pt_layout layout, const uint8_t *scales,
                         const uint8_t *planes, const pt_block *input, tile_sums sums) {
    UNROLL
    for (size_t vector = 0; vector < TILE_VECTORS; vector++) {
        size_t row = vector * LANES;
        vbytes codes[PT_BLOCK_QUADS];
        load_codes(layout, planes + row * 4, SIGNED_BIAS, codes);
        vfloat own[2] = {load_scales(layout, scales, 0, row), load_scales(layout, scales, 1, row)};
        UNROLL
        for (size_t token = 0; token < tokens; token++) {
            const pt_block *block = input + token * PT_GROUP_BLOCKS;
            vfloat scale = layout.sub_scales == 2 ? splat(block->scale) : own[0] * block->scale;
            sums[token][vector] =
                fused(block_product(layout, codes, block, own), scale, sums[token][vector]);
        }
    }
}

// An offset is the same for a whole block, so it multiplies only the sum of the activations.
PT_INLINE void add_offsets(size_t tokens, pt_layout layout, const uint8_t *all_scales,
                           size_t blocks, const pt_block *input, tile_sums sums) {
    for (size_t block = 0; block < blocks; block++) {
        const uint8_t *scales = all_scales + pt_scales_at(layout, block);
        UNROLL
        for (size_t vector = 0; vector < TILE_VECTORS; vector++) {
            vfloat offsets = load_offsets(layout, scales, vector * LANES);
            UNROLL
            for (size_t token = 0; token < tokens; token++)
                sums[token][vector] =
                    fused(offsets, splat(input[token * PT_GROUP_BLOCKS + block].sum),
                          sums[token][vector]);
        }
    }
}

// Moves the sums to the output, times the group's scales (0) or offsets (1) where it has them.
PT_INLINE void flush_sums(size_t tokens, pt_layout layout, const uint8_t *tile, size_t which,
                          tile_sums sums, float *out, size_t stride, bool accumulate) {
    UNROLL
    for (size_t vector = 0; vector < TILE_VECTORS; vector++) {
        vfloat factor = layout.sub_scales ? load_factors(tile, which, vector * LANES) : splat(1);
        UNROLL
        for (size_t token = 0; token < tokens; token++) {
            float *target = out + token * stride + vector * LANES;
            store(target, fused(sums[token][vector], factor, accumulate ? load(target) : splat(0)));
            sums[token][vector] = splat(0);
        }
    }
}

PT_INLINE void finish_tile(size_t tokens, pt_layout layout, const uint8_t *tile,
                           const uint8_t *scales, size_t blocks, const pt_block *input,
                           tile_sums sums, float *out, size_t stride, bool accumulate) {
    flush_sums(tokens, layout, tile, 0, sums, out, stride, accumulate);
    if (layout.offset) {
        add_offsets(tokens, layout, scales, blocks, input, sums);
        flush_sums(tokens, layout, tile, 1, sums, out, stride, true);
    }
}

PT_INLINE void prefetch_block(pt_layout layout, const uint8_t *tile, size_t block) {
    size_t block_bytes = pt_tile_bytes(layout, PT_GROUP_BLOCKS) / PT_GROUP_BLOCKS;
    UNROLL
    for (size_t line = 0; line < block_bytes; line += PT_CACHE_LINE)
        __builtin_prefetch(tile + DIRECT_PREFETCH_BYTES + block * block_bytes + line);
}

PT_INLINE void multiply_tile(size_t tokens, pt_layout layout, const uint8_t *tile, size_t blocks,
                             const pt_block *input, float *out, size_t stride, bool accumulate) {
    unfolded_scales room;
    const uint8_t *scales = unfold_scales(layout, tile, room);
    tile_sums sums = {0};
    for (size_t block = 0; block < blocks; block++) {
        prefetch_block(layout, tile, block);
        add_block(tokens, layout, scales + pt_scales_at(layout, block),
                  tile + pt_planes_at(layout, blocks, block), input + block, sums);
    }
    finish_tile(tokens, layout, tile, scales, blocks, input, sums, out, stride, accumulate);
}

PT_INLINE void multiply_group(pt_layout layout, const pt_group *group, const pt_block *input,
                              pt_output out) {
    size_t blocks = group->blocks;
    for (size_t tile = 0; tile < PT_CHUNK_TILES; tile++) {
        const uint8_t *data = group->tiles + tile * pt_tile_bytes(layout, blocks);
        for (size_t token = 0; token < out.rows; token += DIRECT_TOKENS) {
            WITH_COUNT(pt_min(DIRECT_TOKENS, out.rows - token), DIRECT_TOKENS, multiply_tile,
                       layout, data, blocks, input + token * PT_GROUP_BLOCKS,
                       out.values + token * out.stride + tile * PT_TILE_ROWS, out.stride,
                       out.accumulate)
        }
    }
}

static void multiply_direct(const pt_group *group, const pt_block *input, const pt_output *out) {
    PT_WITH_LAYOUT(group->type, multiply_group, group, input, *out)
}
