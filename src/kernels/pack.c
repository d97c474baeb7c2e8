#include "kernels/pack.h"

#include <math.h>

#include "kernels/tile.h"

static bool is_finite_f16(uint16_t bits) {
    return (bits & 0x7c00) != 0x7c00;
}

static bool pack_floats(const pt_matrix *matrix, const uint8_t *rows, size_t count,
                        uint8_t *packed) {
    size_t size = pt_type_bytes(matrix->type, 1);
    uint16_t exponent = matrix->type == PT_TYPE_F16 ? 0x7c00 : 0x7f80; // In the top 16 bits.
    bool finite = true;
    for (size_t column = 0; column < matrix->columns; column++) {
        for (size_t row = 0; row < count; row++) {
            uint8_t *target = packed + (column * PT_CHUNK_ROWS + row) * size;
            const uint8_t *source = rows + (row * matrix->columns + column) * size;
            uint16_t half = 0;
            for (size_t at = 0; at < size; at += sizeof half) {
                memcpy(&half, source + at, sizeof half);
                memcpy(target + at, &half, sizeof half);
            }
            finite &= (half & exponent) != exponent;
        }
    }
    return finite;
}

static void gather_scales(pt_layout layout, const pt_block_fields *fields, size_t row, size_t block,
                          uint8_t *scales) {
    uint8_t *own = scales + pt_scales_at(layout, block);
    uint8_t *factors = layout.sub_scales ? scales : own;
    memcpy(factors + row * sizeof(uint16_t), &fields->scale, sizeof(uint16_t));
    if (layout.offset)
        memcpy(factors + (PT_TILE_ROWS + row) * sizeof(uint16_t), &fields->offset,
               sizeof(uint16_t));
    for (size_t half = 0; half < layout.sub_scales; half++)
        own[half * PT_TILE_ROWS + row] = (uint8_t)fields->sub_scales[2 * block + half];
    if (layout.sub_scales && layout.offset)
        own[(size_t)layout.sub_scales * PT_TILE_ROWS + row] = (uint8_t)fields->sub_offsets[block];
}

// `source` is the first row's part of the group.
static bool pack_tile(const pt_group *group, const uint8_t *source, size_t row_bytes, size_t rows,
                      uint8_t *tile) {
    pt_layout layout = pt_layout_of(group->type);
    size_t span = layout.sub_scales ? PT_GROUP_BLOCKS : 1; // Our blocks in one of GGUF's.
    size_t span_bytes = pt_type_bytes(group->type, span * PT_BLOCK_COLUMNS);
    uint8_t scales[PT_MAX_SCALE_BYTES] = {0};
    pt_quads codes[PT_GROUP_BLOCKS] = {0};
    for (size_t row = 0; row < rows; row++) {
        const uint8_t *next = source + row * row_bytes;
        for (size_t first = 0; first < group->blocks; first += span, next += span_bytes) {
            pt_block_fields fields;
            pt_type_split_block(group->type, next, &fields);
            if (!is_finite_f16(fields.scale) || !is_finite_f16(fields.offset))
                return false;
            for (size_t block = 0; block < span; block++) {
                gather_scales(layout, &fields, row, first + block, scales);
                for (size_t quad = 0; quad < PT_BLOCK_QUADS; quad++)
                    memcpy(&codes[first + block].bytes[quad][row * 4],
                           &fields.codes[block * PT_BLOCK_COLUMNS + quad * 4], 4);
            }
        }
    }
    pt_store_scales(layout, scales, group->blocks, tile);
    for (size_t block = 0; block < group->blocks; block++)
        pt_store_planes(layout, &codes[block], tile + pt_planes_at(layout, group->blocks, block));
    return true;
}

static float larger(float a, float b) {
    return a > b ? a : b;
}

// Raises peaks[row * 4 + column] to the block's largest rotated weights.
static void raise_peaks(const pt_tile_block *block, float peaks[PT_PLANE_BYTES]) {
    // Within half a block the scale is shared, so the first three stages are exact in int16.
    int16_t halves[PT_BLOCK_QUADS][PT_PLANE_BYTES];
    pt_rotate_halves(block, halves);
    float first[PT_PLANE_BYTES];
    float second[PT_PLANE_BYTES];
    float offsets[PT_PLANE_BYTES];
    for (size_t i = 0; i < PT_PLANE_BYTES; i++) {
        first[i] = block->scales[0][i / 4];
        second[i] = block->scales[1][i / 4];
        offsets[i] = i % 2 ? 0 : 16 * block->offsets[i / 4];
    }
    for (size_t quad = 0; quad < PT_HALF_QUADS; quad++) {
        for (size_t i = 0; i < PT_PLANE_BYTES; i++) {
            float a = first[i] * (float)halves[quad][i];
            float b = second[i] * (float)halves[quad + PT_HALF_QUADS][i];
            float sum = a + b + (quad ? 0 : offsets[i]);
            peaks[i] = larger(larger(fabsf(sum), fabsf(a - b)), peaks[i]);
        }
    }
}

static void measure_tile(const pt_group *group, size_t tile, float scales[PT_TILE_ROWS]) {
    // A step this large keeps the multipliers of unpack_panel within 16 bits.
    float least_step = pt_layout_is_signed(pt_layout_of(group->type)) ? 1.001F : 1.001F / 128;
    float peaks[PT_PLANE_BYTES] = {0};
    float widest[PT_TILE_ROWS] = {0};
    for (size_t index = 0; index < group->blocks; index++) {
        pt_tile_block block;
        pt_read_block(group, tile, index, &block);
        raise_peaks(&block, peaks);
        for (size_t row = 0; row < PT_TILE_ROWS; row++)
            widest[row] = larger(larger(fabsf(block.scales[0][row]), fabsf(block.scales[1][row])),
                                 widest[row]);
    }
    for (size_t row = 0; row < PT_TILE_ROWS; row++) {
        const float *own = &peaks[row * 4];
        float peak = larger(larger(own[0], own[1]), larger(own[2], own[3]));
        float step = larger(peak / PT_PANEL_RANGE, widest[row] * least_step);
        // Rotating both sides multiplies their product by 16. The floor spares kernels a zero.
        scales[row] = larger(step / 16, 0x1p-60F);
    }
}

bool pt_pack_chunk(const pt_matrix *matrix, const uint8_t *rows, size_t chunk, uint8_t *packed,
                   float *panel_scales) {
    size_t row_bytes = pt_type_bytes(matrix->type, matrix->columns);
    size_t count = pt_min(PT_CHUNK_ROWS, matrix->rows - chunk * PT_CHUNK_ROWS);
    rows += chunk * PT_CHUNK_ROWS * row_bytes;
    if (count < PT_CHUNK_ROWS)
        memset(packed, 0, pt_chunk_bytes(matrix));
    pt_layout layout = pt_layout_of(matrix->type);
    if (!layout.bits)
        return pack_floats(matrix, rows, count, packed);
    for (size_t index = 0; index < pt_groups_in(matrix->columns); index++) {
        pt_group group = pt_chunk_group(matrix, packed, index);
        uint8_t *tiles = packed + (group.tiles - packed);
        const uint8_t *source = rows + pt_type_bytes(matrix->type, index * PT_GROUP_COLUMNS);
        for (size_t tile = 0; tile < PT_CHUNK_TILES; tile++) {
            size_t first = tile * PT_TILE_ROWS;
            if (first < count && !pack_tile(&group, source + first * row_bytes, row_bytes,
                                            pt_min(PT_TILE_ROWS, count - first),
                                            tiles + tile * pt_tile_bytes(layout, group.blocks)))
                return false;
            if (panel_scales)
                measure_tile(&group, tile, panel_scales + index * PT_CHUNK_ROWS + first);
        }
    }
    return true;
}
