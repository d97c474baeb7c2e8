#include "kernels/tile.h"

// The spare bits of a plane hold bits `from` and up of a quad that has no plane of its own.
typedef struct spare_field {
    uint8_t plane, shift, width;
    uint8_t quad, from;
} spare_field;

enum { MAX_SPARE_FIELDS = 7 };

static const spare_field spare_fields[9][MAX_SPARE_FIELDS] = {
    [4] = {{0, 4, 4, 4, 0}, {1, 4, 4, 5, 0}, {2, 4, 4, 6, 0}, {3, 4, 4, 7, 0}},
    [5] = {{0, 5, 3, 5, 2},
           {3, 6, 2, 5, 0},
           {1, 5, 3, 6, 2},
           {4, 6, 2, 6, 0},
           {2, 5, 3, 7, 0},
           {3, 5, 1, 7, 3},
           {4, 5, 1, 7, 4}},
    [6] = {{0, 6, 2, 6, 4},
           {1, 6, 2, 6, 2},
           {2, 6, 2, 6, 0},
           {3, 6, 2, 7, 4},
           {4, 6, 2, 7, 2},
           {5, 6, 2, 7, 0}},
};

PT_INLINE void copy_bits(uint8_t *restrict target, unsigned target_shift,
                         const uint8_t *restrict source, unsigned source_shift, unsigned width,
                         size_t size) {
    // Shifting 4 bytes at once is safe, as the mask drops what crosses between them.
    uint32_t mask = ((1U << width) - 1) * 0x01010101;
    for (size_t i = 0; i < size; i += sizeof mask) {
        uint32_t from;
        uint32_t to;
        memcpy(&from, source + i, sizeof from);
        memcpy(&to, target + i, sizeof to);
        to |= (from >> source_shift & mask) << target_shift;
        memcpy(target + i, &to, sizeof to);
    }
}

void pt_store_planes(pt_layout layout, const pt_quads *codes, uint8_t *planes) {
    memcpy(planes, codes->bytes, (size_t)layout.bits * PT_PLANE_BYTES);
    const spare_field *fields = spare_fields[layout.bits];
    for (size_t i = 0; i < MAX_SPARE_FIELDS && fields[i].width; i++)
        copy_bits(planes + (size_t)fields[i].plane * PT_PLANE_BYTES, fields[i].shift,
                  codes->bytes[fields[i].quad], fields[i].from, fields[i].width, PT_PLANE_BYTES);
}

void pt_store_scales(pt_layout layout, const uint8_t *scales, size_t blocks, uint8_t *tile) {
    size_t size = pt_planes_at(layout, blocks, 0);
    memcpy(tile, scales, size);
    for (unsigned plane = 0; plane < 3 && pt_layout_is_folded(layout); plane++)
        copy_bits(tile + pt_scales_at(layout, 0) + (size_t)plane * PT_PLANE_BYTES, 6, scales + size,
                  4 - 2 * plane, 2, PT_PLANE_BYTES);
}

PT_INLINE int read_sub_factor(pt_layout layout, const uint8_t *tile, size_t at) {
    if (!pt_layout_is_folded(layout))
        return (int8_t)tile[at];
    if (at < pt_planes_at(layout, PT_GROUP_BLOCKS, 0))
        return tile[at] & 63;
    const uint8_t *planes = tile + at - (size_t)3 * PT_PLANE_BYTES;
    return planes[0] >> 6 << 4 | planes[PT_PLANE_BYTES] >> 6 << 2 | planes[2 * PT_PLANE_BYTES] >> 6;
}

// Gives [quad][size] levels: `size` is 4 bytes for each row from the one that `planes` points at.
PT_INLINE void read_levels(pt_layout layout, const uint8_t *planes, size_t size, int8_t *levels) {
    uint8_t *codes = memset(levels, 0, PT_BLOCK_QUADS * size);
    for (size_t quad = 0; quad < layout.bits; quad++)
        copy_bits(codes + quad * size, 0, planes + quad * PT_PLANE_BYTES, 0, layout.bits, size);
    const spare_field *fields = spare_fields[layout.bits];
    for (size_t i = 0; i < MAX_SPARE_FIELDS && fields[i].width; i++)
        copy_bits(codes + fields[i].quad * size, fields[i].from,
                  planes + (size_t)fields[i].plane * PT_PLANE_BYTES, fields[i].shift,
                  fields[i].width, size);
    if (layout.codebook)
        for (size_t i = 0; i < PT_BLOCK_QUADS * size; i++)
            levels[i] = pt_iq4_codebook[codes[i]];
    else
        for (size_t i = 0; i < PT_BLOCK_QUADS * size; i++)
            levels[i] = (int8_t)(codes[i] - layout.zero);
}

// The factors of one row that are the same for 16 columns: 0 and 1 are the scales, 2 the offset.
PT_INLINE float read_factor(pt_layout layout, const uint8_t *tile, size_t block, size_t row,
                            size_t which) {
    if (which == 2 && !layout.offset)
        return 0;
    const uint8_t *own = tile + pt_scales_at(layout, block);
    uint16_t bits;
    memcpy(&bits, (layout.sub_scales ? tile : own) + (which / 2 * PT_TILE_ROWS + row) * sizeof bits,
           sizeof bits);
    if (!layout.sub_scales)
        return pt_float_from_f16(bits);
    size_t line = which == 2 ? layout.sub_scales : which % layout.sub_scales;
    return pt_float_from_f16(bits) *
           (float)read_sub_factor(layout, tile,
                                  pt_scales_at(layout, block) + line * PT_TILE_ROWS + row);
}

PT_INLINE void read_block(pt_layout layout, const pt_group *group, size_t tile, size_t block,
                          pt_tile_block *restrict result) {
    const uint8_t *data = group->tiles + tile * pt_tile_bytes(layout, group->blocks);
    for (size_t row = 0; row < PT_TILE_ROWS; row++) {
        result->scales[0][row] = read_factor(layout, data, block, row, 0);
        result->scales[1][row] = read_factor(layout, data, block, row, 1);
        result->offsets[row] = read_factor(layout, data, block, row, 2);
    }
    read_levels(layout, data + pt_planes_at(layout, group->blocks, block), PT_PLANE_BYTES,
                (int8_t *)result->levels);
}

void pt_read_block(const pt_group *group, size_t tile, size_t block, pt_tile_block *result) {
    PT_WITH_LAYOUT(group->type, read_block, group, tile, block, result)
}

PT_INLINE void read_row(pt_layout layout, const pt_group *group, size_t chunk_row, float *values) {
    const uint8_t *tile =
        group->tiles + chunk_row / PT_TILE_ROWS * pt_tile_bytes(layout, group->blocks);
    size_t row = chunk_row % PT_TILE_ROWS;
    for (size_t block = 0; block < group->blocks; block++) {
        int8_t levels[PT_BLOCK_COLUMNS];
        read_levels(layout, tile + pt_planes_at(layout, group->blocks, block) + row * 4, 4, levels);
        float offset = read_factor(layout, tile, block, row, 2);
        for (size_t half = 0; half < 2; half++) {
            float scale = read_factor(layout, tile, block, row, half);
            for (size_t i = 0; i < 16; i++)
                *values++ = scale * (float)levels[half * 16 + i] + offset;
        }
    }
}

void pt_read_row(const pt_group *group, size_t row, float *values) {
    PT_WITH_LAYOUT(group->type, read_row, group, row, values)
}

void pt_rotate_halves(const pt_tile_block *block, int16_t halves[PT_BLOCK_QUADS][PT_PLANE_BYTES]) {
    for (size_t quad = 0; quad < PT_BLOCK_QUADS; quad++) {
        for (size_t i = 0; i < PT_PLANE_BYTES; i += 2) {
            halves[quad][i] = (int16_t)(block->levels[quad][i] + block->levels[quad][i + 1]);
            halves[quad][i + 1] = (int16_t)(block->levels[quad][i] - block->levels[quad][i + 1]);
        }
    }
    for (size_t quad = 0; quad < PT_BLOCK_QUADS; quad += 4) {
        for (size_t i = 0; i < PT_PLANE_BYTES; i++) {
            int a = halves[quad][i];
            int b = halves[quad + 1][i];
            int c = halves[quad + 2][i];
            int d = halves[quad + 3][i];
            halves[quad][i] = (int16_t)((a + b) + (c + d));
            halves[quad + 1][i] = (int16_t)((a - b) + (c - d));
            halves[quad + 2][i] = (int16_t)((a + b) - (c + d));
            halves[quad + 3][i] = (int16_t)((a - b) - (c - d));
        }
    }
}
