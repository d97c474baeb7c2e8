// How a packed matrix lies in memory. One layout serves every tier, for decode and for prefill.
//
// A matrix is a sequence of chunks of 64 rows, padded with zero rows. A chunk of floats is
// [column][64 rows]. A quantized chunk is a sequence of groups of 256 columns (the last may be
// shorter), each of 4 tiles of 16 rows, so a kernel reads one forward stream. A tile holds:
//
//     where the type has sub-scales:   f16 scale[16 rows], and f16 offset[16] if it has offsets
//     for each block of 32 columns:    the same, or int8 sub_scale[1 or 2][16], sub_offset[16]
//     for each block:                  `bits` planes of [16 rows][4 bytes]
//
// Q4_K's and Q5_K's sub-scales and sub-offsets have 6 bits, so their last quarter is folded into
// the spare bits of the other three, as 6-bit codes are.
//
// A row stays in one 32-bit lane, so no kernel sums across lanes. A block has 8 quads of 4
// columns. Quad i < bits is in the low bits of plane i, and the others fill the spare high bits.
#pragma once

#include "base/numbers.h"
#include "gguf/tensor_type.h"

enum {
    PT_CHUNK_ROWS = 64,
    PT_TILE_ROWS = 16,
    PT_CHUNK_TILES = PT_CHUNK_ROWS / PT_TILE_ROWS,
    PT_BLOCK_COLUMNS = 32,
    PT_BLOCK_QUADS = PT_BLOCK_COLUMNS / 4,
    PT_HALF_QUADS = PT_BLOCK_QUADS / 2,
    PT_GROUP_COLUMNS = 256,
    PT_GROUP_BLOCKS = PT_GROUP_COLUMNS / PT_BLOCK_COLUMNS,
    PT_PLANE_BYTES = PT_TILE_ROWS * 4,
    PT_MAX_SCALE_BYTES = 8 * PT_PLANE_BYTES, // Of a tile.
    PT_CACHE_LINE = 64,
};

// Raise this with any change to what pt_pack_chunk writes: packed files on disk are then stale.
enum { PT_LAYOUT_VERSION = 2 };

#define PT_INLINE static inline __attribute__((always_inline))

typedef struct pt_layout {
    uint8_t bits;       // Of a code; 0 for a float type.
    uint8_t zero;       // The code that stands for zero.
    uint8_t sub_scales; // In a block; 0 where each block has an f16 scale of its own.
    bool offset;
    bool codebook;
} pt_layout;

PT_INLINE pt_layout pt_layout_of(pt_tensor_type type) {
    switch (type) {
    case PT_TYPE_Q4_0:
        return (pt_layout){.bits = 4, .zero = 8};
    case PT_TYPE_Q4_1:
        return (pt_layout){.bits = 4, .offset = true};
    case PT_TYPE_Q4_K:
        return (pt_layout){.bits = 4, .sub_scales = 1, .offset = true};
    case PT_TYPE_IQ4_NL:
        return (pt_layout){.bits = 4, .codebook = true};
    case PT_TYPE_IQ4_XS:
        return (pt_layout){.bits = 4, .sub_scales = 1, .codebook = true};
    case PT_TYPE_Q5_0:
        return (pt_layout){.bits = 5, .zero = 16};
    case PT_TYPE_Q5_1:
        return (pt_layout){.bits = 5, .offset = true};
    case PT_TYPE_Q5_K:
        return (pt_layout){.bits = 5, .sub_scales = 1, .offset = true};
    case PT_TYPE_Q6_K:
        return (pt_layout){.bits = 6, .zero = 32, .sub_scales = 2};
    case PT_TYPE_Q8_0:
        return (pt_layout){.bits = 8};
    default:
        return (pt_layout){0};
    }
}

// Calls function(layout, ...) with a constant layout, so that the compiler specializes it.
#define PT_WITH_LAYOUT(type, function, ...)                                                        \
    switch (type) {                                                                                \
        PT_LAYOUT_CASE(PT_TYPE_Q4_0, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_Q4_1, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_Q4_K, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_IQ4_NL, function, __VA_ARGS__)                                      \
        PT_LAYOUT_CASE(PT_TYPE_IQ4_XS, function, __VA_ARGS__)                                      \
        PT_LAYOUT_CASE(PT_TYPE_Q5_0, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_Q5_1, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_Q5_K, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_Q6_K, function, __VA_ARGS__)                                        \
        PT_LAYOUT_CASE(PT_TYPE_Q8_0, function, __VA_ARGS__)                                        \
    default:                                                                                       \
        __builtin_unreachable();                                                                   \
    }
#define PT_LAYOUT_CASE(type, function, ...)                                                        \
    case type:                                                                                     \
        function(pt_layout_of(type), __VA_ARGS__);                                                 \
        break;

// Whether codes stand for signed bytes; otherwise they are unsigned, and count up from `zero`.
PT_INLINE bool pt_layout_is_signed(pt_layout layout) {
    return layout.bits == 8 || layout.codebook;
}

// Of the f16 scales and offsets of 16 rows.
PT_INLINE size_t pt_factor_bytes(pt_layout layout) {
    return (layout.offset ? 2 : 1) * sizeof(uint16_t) * PT_TILE_ROWS;
}

PT_INLINE bool pt_layout_is_folded(pt_layout layout) {
    return layout.sub_scales && layout.offset;
}

// Where in a tile a block's scales are, before any folding.
PT_INLINE size_t pt_scales_at(pt_layout layout, size_t block) {
    if (!layout.sub_scales)
        return block * pt_factor_bytes(layout);
    return pt_factor_bytes(layout) + block * (layout.sub_scales + layout.offset) * PT_TILE_ROWS;
}

// Where in a tile of `blocks` blocks a block's planes are.
PT_INLINE size_t pt_planes_at(pt_layout layout, size_t blocks, size_t block) {
    size_t saved = pt_layout_is_folded(layout) ? PT_PLANE_BYTES : 0;
    return pt_scales_at(layout, blocks) - saved + block * layout.bits * PT_PLANE_BYTES;
}

PT_INLINE size_t pt_tile_bytes(pt_layout layout, size_t blocks) {
    return pt_planes_at(layout, blocks, blocks);
}

// 64 rows by up to 256 columns of a quantized matrix.
typedef struct pt_group {
    pt_tensor_type type;
    const uint8_t *tiles;
    size_t blocks;
} pt_group;

static inline size_t pt_group_bytes(const pt_group *group) {
    return PT_CHUNK_TILES * pt_tile_bytes(pt_layout_of(group->type), group->blocks);
}
