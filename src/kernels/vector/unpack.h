// Turns a group of packed weights into an int8 panel with one scale a row.
//
// A block's own scale is multiplied in, and its weights are rotated, in 16-bit lanes that count
// 256ths of a step. The sums may wrap on the way: the packer chose the step so that the results
// fit, and their high bytes are the codes.
//
// Needs: SIGNED_BIAS, PANEL_RUN, low_words_twice(values), multiply_high(a, b),
// high_bytes(even, odd), store_quads(target, first, second), and what codes.h needs.
#pragma once

#include "kernels/vector/codes.h"

// Word 2 * quad + column % 2 holds columns 0 or 1, then 2 or 3, of the quad for each row.
enum { BLOCK_WORDS = 2 * PT_BLOCK_QUADS };

// Unsigned codes come as they are, and signed levels in the high byte.
PT_INLINE void load_words(pt_layout layout, const uint8_t *planes, vwords words[BLOCK_WORDS]) {
    if (layout.bits == 4 && !layout.codebook) {
        // Quicker than by way of bytes.
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            vwords plane = (vwords)load_bytes(planes + i * PT_PLANE_BYTES);
            words[2 * i] = plane & 15;
            words[2 * i + 1] = plane >> 8 & 15;
            words[2 * i + 8] = plane >> 4 & 15;
            words[2 * i + 9] = plane >> 12;
        }
        return;
    }
    vbytes codes[PT_BLOCK_QUADS];
    load_codes(layout, planes, 0, codes);
    UNROLL
    for (size_t i = 0; i < PT_BLOCK_QUADS; i++) {
        vwords pairs = (vwords)codes[i];
        words[2 * i] = pt_layout_is_signed(layout) ? pairs << 8 : pairs & 0xff;
        words[2 * i + 1] = pt_layout_is_signed(layout) ? pairs & 0xff00 : pairs >> 8;
    }
}

PT_INLINE void butterflies(vwords words[BLOCK_WORDS], size_t stride) {
    UNROLL
    for (size_t i = 0; i < BLOCK_WORDS; i++) {
        if (!(i & stride)) {
            vwords other = words[i + stride];
            words[i + stride] = words[i] - other;
            words[i] += other;
        }
    }
}

PT_INLINE vwords to_words(vfloat values) {
    return low_words_twice(round_to_int(values));
}

// `scale_gain` and `offset_gain` turn the block's own factors into multipliers.
PT_INLINE void unpack_block(pt_layout layout, const uint8_t *scales, const uint8_t *planes,
                            size_t row, vfloat scale_gain, vfloat offset_gain, uint8_t *target) {
    vwords multipliers[2];
    multipliers[0] = to_words(scale_gain * (layout.sub_scales ? load_sub_factors(scales, 0, row)
                                                              : load_factors(scales, 0, row)));
    multipliers[1] = layout.sub_scales == 2
                         ? to_words(scale_gain * load_sub_factors(scales, 1, row))
                         : multipliers[0];
    vwords words[BLOCK_WORDS];
    load_words(layout, planes + row * 4, words);
    UNROLL
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        words[i] = pt_layout_is_signed(layout) ? multiply_high(words[i], multipliers[i / 8])
                                               : words[i] * multipliers[i / 8];

    // The first word reaches every result with a plus sign, so it rounds and biases them all.
    words[0] += (uint16_t)(128 + 256 * SIGNED_BIAS);
    butterflies(words, 1);
    butterflies(words, 2);
    butterflies(words, 4);
    butterflies(words, 8);

    // What is constant over each half of the block reaches only two results.
    words[0] -= (multipliers[0] + multipliers[1]) * (uint16_t)(8 * layout.zero);
    words[8] -= (multipliers[0] - multipliers[1]) * (uint16_t)(8 * layout.zero);
    if (layout.offset)
        words[0] += to_words(offset_gain * (layout.sub_scales
                                                ? load_sub_factors(scales, layout.sub_scales, row)
                                                : load_factors(scales, 1, row)));

    UNROLL
    for (size_t i = 0; i < BLOCK_WORDS; i += 4)
        store_quads(target + i * 2 * PT_CHUNK_ROWS, high_bytes(words[i], words[i + 1]),
                    high_bytes(words[i + 2], words[i + 3]));
}

PT_INLINE void unpack_group(pt_layout layout, const pt_group *group, const float *panel_scales,
                            uint8_t *codes) {
    size_t blocks = group->blocks;
    for (size_t first = 0; first < PT_CHUNK_ROWS; first += LANES) {
        const uint8_t *tile = group->tiles + first / PT_TILE_ROWS * pt_tile_bytes(layout, blocks);
        size_t row = first % PT_TILE_ROWS;
        vfloat gain = 16 / load(panel_scales + first);
        vfloat scale_gain = pt_layout_is_signed(layout) ? gain * 128 : gain;
        vfloat offset_gain = gain * 16;
        if (layout.sub_scales)
            scale_gain *= load_factors(tile, 0, row);
        if (layout.sub_scales && layout.offset)
            offset_gain *= load_factors(tile, 1, row);
        for (size_t block = 0; block < blocks; block++)
            unpack_block(layout, tile + pt_scales_at(layout, block),
                         tile + pt_planes_at(layout, blocks, block), row, scale_gain, offset_gain,
                         codes + block * PT_BLOCK_COLUMNS * PT_CHUNK_ROWS + first * PANEL_RUN);
    }
}

static void unpack_panel(const pt_group *group, const float *scales, uint8_t *codes) {
    PT_WITH_LAYOUT(group->type, unpack_group, group, scales, codes)
}
