// A block of a packed tile in plain C: the definition that the packer, the portable kernels and
// the vector kernels all follow.
#pragma once

#include "kernels/layout.h"

// Codes or levels by [quad][row * 4 + column], the order of a plane.
typedef struct pt_quads {
    uint8_t bytes[PT_BLOCK_QUADS][PT_PLANE_BYTES];
} pt_quads;

void pt_store_planes(pt_layout layout, const pt_quads *codes, uint8_t *planes);

// `scales` is a tile's, in the order of pt_scales_at.
void pt_store_scales(pt_layout layout, const uint8_t *scales, size_t blocks, uint8_t *tile);

// Weight = scales[column / 16][row] * level + offsets[row].
typedef struct pt_tile_block {
    int8_t levels[PT_BLOCK_QUADS][PT_PLANE_BYTES];
    float scales[2][PT_TILE_ROWS];
    float offsets[PT_TILE_ROWS];
} pt_tile_block;

void pt_read_block(const pt_group *group, size_t tile, size_t block, pt_tile_block *result);

// The weights of one of the group's 64 rows.
void pt_read_row(const pt_group *group, size_t row, float *values);

// The stages of rotate_blocks that stay within each half of the block, on its levels. An offset
// shows only in the even columns of each half's first quad, 8 times over.
void pt_rotate_halves(const pt_tile_block *block, int16_t halves[PT_BLOCK_QUADS][PT_PLANE_BYTES]);
