// Turns a group of packed weights into an int8 panel with one scale a row.
//
// Needs: PANEL_RUN, and rotate_block(layout, planes, multipliers, quads).
#pragma once

#include "kernels/vector/rotate_words.h"

// Stores two quads in the order of pt_panel_index.
PT_INLINE void store_quads(uint8_t *target, vbytes first, vbytes second) {
#if VECTOR_BYTES == 16
    if (PANEL_RUN == 8) {
        store_bytes(target, (vbytes)__builtin_shufflevector((vint)first, (vint)second, 0, 4, 1, 5));
        store_bytes(target + VECTOR_BYTES,
                    (vbytes)__builtin_shufflevector((vint)first, (vint)second, 2, 6, 3, 7));
        return;
    }
#endif
    store_bytes(target, first);
    store_bytes(target + (size_t)PANEL_RUN * PT_CHUNK_ROWS, second);
}

// `scale_gain` and `offset_gain` turn the block's own factors into multipliers.
PT_INLINE void unpack_block(pt_layout layout, const uint8_t *scales, const uint8_t *planes,
                            size_t row, vfloat scale_gain, vfloat offset_gain, uint8_t *target) {
    multipliers found = {
        .halves = {round_to_int(scale_gain * load_scales(layout, scales, 0, row)),
                   round_to_int(scale_gain * load_scales(layout, scales, 1, row))}};
    if (layout.offset)
        found.offset = round_to_int(offset_gain * load_offsets(layout, scales, row));
    vbytes quads[PT_BLOCK_QUADS];
    rotate_block(layout, planes + row * 4, found, quads);
    UNROLL
    for (size_t quad = 0; quad < PT_BLOCK_QUADS; quad += 2)
        store_quads(target + quad * 4 * PT_CHUNK_ROWS, quads[quad], quads[quad + 1]);
}

PT_INLINE void unpack_group(pt_layout layout, const pt_group *group, const float *panel_scales,
                            uint8_t *codes) {
    size_t blocks = group->blocks;
    unfolded_scales room;
    const uint8_t *scales = NULL;
    for (size_t first = 0; first < PT_CHUNK_ROWS; first += LANES) {
        const uint8_t *tile = group->tiles + first / PT_TILE_ROWS * pt_tile_bytes(layout, blocks);
        size_t row = first % PT_TILE_ROWS;
        if (row == 0)
            scales = unfold_scales(layout, tile, room);
        vfloat gain = 16 / load(panel_scales + first);
        vfloat scale_gain = pt_layout_is_signed(layout) ? gain * 128 : gain;
        vfloat offset_gain = gain * 8;
        if (layout.sub_scales)
            scale_gain *= load_factors(tile, 0, row);
        if (layout.sub_scales && layout.offset)
            offset_gain *= load_factors(tile, 1, row);
        for (size_t block = 0; block < blocks; block++)
            unpack_block(layout, scales + pt_scales_at(layout, block),
                         tile + pt_planes_at(layout, blocks, block), row, scale_gain, offset_gain,
                         codes + block * PT_BLOCK_COLUMNS * PT_CHUNK_ROWS + first * PANEL_RUN);
    }
}

static void unpack_panel(const pt_group *group, const float *scales, uint8_t *codes) {
    PT_WITH_LAYOUT(group->type, unpack_group, group, scales, codes)
}
