// The matrix products in plain C: the fallback, and the reference for every other tier.
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/tile.h"

// A column's codes lie together for a whole block, which compilers can vectorize.
enum { RUN = PT_BLOCK_COLUMNS };

static float *output_row(const pt_output *out, size_t row) {
    return out->values + row * out->stride;
}

static void clear_unless_accumulating(const pt_output *out) {
    for (size_t row = 0; row < out->rows && !out->accumulate; row++)
        memset(output_row(out, row), 0, PT_CHUNK_ROWS * sizeof(float));
}

static inline int32_t dot(const int8_t *a, const int8_t *b, size_t count) {
    int32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void multiply_block(const pt_tile_block *block, const pt_block *input, size_t tokens,
                           float *out, size_t stride) {
    int8_t rows[PT_TILE_ROWS][PT_BLOCK_COLUMNS];
    for (size_t row = 0; row < PT_TILE_ROWS; row++)
        for (size_t quad = 0; quad < PT_BLOCK_QUADS; quad++)
            memcpy(&rows[row][quad * 4], &block->levels[quad][row * 4], 4);
    for (size_t token = 0; token < tokens; token++, input += PT_GROUP_BLOCKS, out += stride) {
        for (size_t row = 0; row < PT_TILE_ROWS; row++) {
            float first = (float)dot(rows[row], input->codes, 16) * block->scales[0][row];
            float second =
                (float)dot(rows[row] + 16, input->codes + 16, 16) * block->scales[1][row];
            out[row] += (first + second) * input->scale + block->offsets[row] * input->sum;
        }
    }
}

static void multiply_direct(const pt_group *group, const pt_block *input, const pt_output *out) {
    clear_unless_accumulating(out);
    for (size_t tile = 0; tile < PT_CHUNK_TILES; tile++) {
        for (size_t index = 0; index < group->blocks; index++) {
            pt_tile_block block;
            pt_read_block(group, tile, index, &block);
            multiply_block(&block, input + index, out->rows, out->values + tile * PT_TILE_ROWS,
                           out->stride);
        }
    }
}

// A weight times its multiplier, in 256ths of a step. Signed levels are too wide for a whole
// multiplier to be accurate, so theirs has 7 more bits.
static void unpack_block(const pt_tile_block *block, bool is_signed, const float *scales,
                         uint8_t *codes) {
    int16_t halves[PT_BLOCK_QUADS][PT_PLANE_BYTES];
    pt_rotate_halves(block, halves);
    float fraction = is_signed ? 128 : 1;
    for (size_t row = 0; row < PT_TILE_ROWS; row++) {
        float gain = 16 / scales[row];
        float first = rintf(block->scales[0][row] * gain * fraction) / fraction;
        float second = rintf(block->scales[1][row] * gain * fraction) / fraction;
        int32_t offset = (int32_t)lrintf(block->offsets[row] * gain * 16);
        for (size_t column = 0; column < RUN / 2; column++) {
            size_t quad = column / 4;
            size_t at = row * 4 + column % 4;
            int32_t a = (int32_t)(first * (float)halves[quad][at]) + 128;
            int32_t b = (int32_t)(second * (float)halves[quad + PT_HALF_QUADS][at]);
            int32_t sum = a + b + (quad == 0 && column % 2 == 0 ? offset : 0);
            uint8_t *target = codes + row * RUN + pt_exchanged(column);
            target[0] = (uint8_t)(sum >> 8);
            target[RUN / 2] = (uint8_t)((a - b) >> 8);
        }
    }
}

static void unpack_panel(const pt_group *group, const float *scales, uint8_t *codes) {
    for (size_t tile = 0; tile < PT_CHUNK_TILES; tile++) {
        size_t row = tile * PT_TILE_ROWS;
        for (size_t index = 0; index < group->blocks; index++) {
            pt_tile_block block;
            pt_read_block(group, tile, index, &block);
            unpack_block(&block, pt_layout_is_signed(pt_layout_of(group->type)), scales + row,
                         codes + (index * PT_CHUNK_ROWS + row) * RUN);
        }
    }
}

static void multiply_panel(const pt_panel *panel, const pt_int8_rows *input, const pt_output *out) {
    clear_unless_accumulating(out);
    const int8_t *codes = (const int8_t *)panel->codes;
    for (size_t column = 0; column < PT_CHUNK_ROWS; column++) {
        int16_t weights[PT_GROUP_COLUMNS];
        for (size_t k = 0; k < input->depth; k += RUN)
            for (size_t i = 0; i < RUN; i++)
                weights[k + i] = (int16_t)codes[k * PT_CHUNK_ROWS + column * RUN + i];
        for (size_t row = 0; row < out->rows; row++) {
            int32_t sum = 0;
            for (size_t k = 0; k < input->depth; k++)
                sum += weights[k] * input->codes[row * input->depth + k];
            output_row(out, row)[column] +=
                (float)sum * input->scales[row].scale * panel->scales[column];
        }
    }
}

static void multiply_floats(pt_tensor_type type, const void *panel, const pt_float_rows *input,
                            const pt_output *out) {
    clear_unless_accumulating(out);
    size_t line_bytes = pt_type_bytes(type, PT_CHUNK_ROWS);
    for (size_t k = 0; k < input->depth; k++) {
        float line[PT_CHUNK_ROWS];
        pt_type_to_floats(type, (const uint8_t *)panel + k * line_bytes, PT_CHUNK_ROWS, line);
        for (size_t row = 0; row < out->rows; row++) {
            float factor = input->values[row * input->stride + k];
            float *sums = output_row(out, row);
            for (size_t column = 0; column < PT_CHUNK_ROWS; column++)
                sums[column] += line[column] * factor;
        }
    }
}

void pt_install_portable_products(pt_kernels *kernels) {
    kernels->multiply_direct = multiply_direct;
    kernels->unpack_panel = unpack_panel;
    kernels->multiply_panel = multiply_panel;
    kernels->panel_run = RUN;
    kernels->panel_bias = 0;
    kernels->multiply_floats = multiply_floats;
}
