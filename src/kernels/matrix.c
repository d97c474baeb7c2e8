#include "kernels/matrix.h"

#include <stdalign.h>

#include "kernels/tile.h"

size_t pt_chunk_bytes(const pt_matrix *matrix) {
    pt_layout layout = pt_layout_of(matrix->type);
    if (!layout.bits)
        return PT_CHUNK_ROWS * pt_type_bytes(matrix->type, matrix->columns);
    size_t blocks = matrix->columns / PT_BLOCK_COLUMNS;
    size_t rest = blocks % PT_GROUP_BLOCKS;
    return PT_CHUNK_TILES * (blocks / PT_GROUP_BLOCKS * pt_tile_bytes(layout, PT_GROUP_BLOCKS) +
                             (rest ? pt_tile_bytes(layout, rest) : 0));
}

static size_t group_depth(size_t columns, size_t group) {
    return pt_min(PT_GROUP_COLUMNS, columns - group * PT_GROUP_COLUMNS);
}

pt_group pt_chunk_group(const pt_matrix *matrix, const uint8_t *chunk, size_t index) {
    pt_group group = {.type = matrix->type, .blocks = PT_GROUP_BLOCKS};
    group.tiles = chunk + index * pt_group_bytes(&group);
    group.blocks = group_depth(matrix->columns, index) / PT_BLOCK_COLUMNS;
    return group;
}

void pt_matrix_row(const pt_matrix *matrix, size_t row, float *values) {
    const uint8_t *chunk = matrix->chunks + row / PT_CHUNK_ROWS * pt_chunk_bytes(matrix);
    row %= PT_CHUNK_ROWS;
    if (!pt_layout_of(matrix->type).bits) {
        size_t size = pt_type_bytes(matrix->type, 1);
        for (size_t column = 0; column < matrix->columns; column++)
            pt_type_to_floats(matrix->type, chunk + (column * PT_CHUNK_ROWS + row) * size, 1,
                              values + column);
        return;
    }
    for (size_t index = 0; index < pt_groups_in(matrix->columns); index++) {
        pt_group group = pt_chunk_group(matrix, chunk, index);
        pt_read_row(&group, row, values + index * PT_GROUP_COLUMNS);
    }
}

pt_product_path pt_matrix_path(const pt_kernels *kernels, const pt_matrix *matrix, size_t tokens) {
    if (!pt_layout_of(matrix->type).bits)
        return PT_PATH_FLOATS;
    bool panel = tokens > PT_SHORT_BATCH && kernels->unpack_panel && matrix->panel_scales;
    return panel ? PT_PATH_PANEL : PT_PATH_DIRECT;
}

static pt_block *blocks_of(const pt_input *input, size_t group, size_t token) {
    return input->blocks + (group * input->tokens + token) * PT_GROUP_BLOCKS;
}

static pt_int8_rows rows_of(const pt_input *input, size_t group) {
    return (pt_int8_rows){
        .codes = input->codes + group * pt_round_up(input->tokens, 2) * PT_GROUP_COLUMNS,
        .scales = input->scales + group * input->tokens,
        .depth = group_depth(input->columns, group),
    };
}

void pt_input_prepare_group(const pt_kernels *kernels, const pt_input *input, size_t token,
                            size_t group) {
    const float *values = input->values + token * input->stride + group * PT_GROUP_COLUMNS;
    pt_int8_rows rows = rows_of(input, group);
    if (input->paths & PT_PATH_DIRECT)
        kernels->quantize_blocks(values, rows.depth, blocks_of(input, group, token));
    if (input->paths & PT_PATH_PANEL) {
        alignas(PT_CACHE_LINE) float rotated[PT_GROUP_COLUMNS];
        kernels->rotate_blocks(values, rows.depth, rotated);
        kernels->quantize_rows(rotated, token, 1, &rows, NULL);
    }
}

void pt_input_prepare(const pt_kernels *kernels, const pt_input *input, size_t token) {
    for (size_t group = 0; group < pt_groups_in(input->columns); group++)
        pt_input_prepare_group(kernels, input, token, group);
}

static void multiply_through_panel(const pt_kernels *kernels, const pt_group *group,
                                   const float *scales, const pt_int8_rows *rows,
                                   const pt_output *out) {
    alignas(PT_CACHE_LINE) uint8_t codes[PT_GROUP_COLUMNS * PT_CHUNK_ROWS];
    kernels->unpack_panel(group, scales, codes);
    for (size_t line = 0; line < PT_CHUNK_ROWS; line += PT_CACHE_LINE / sizeof *scales)
        __builtin_prefetch(scales + PT_CHUNK_ROWS + line);
    pt_group next = {.type = group->type, .blocks = PT_GROUP_BLOCKS};
    pt_panel panel = {codes, scales, group->tiles + pt_group_bytes(group), pt_group_bytes(&next)};
    kernels->multiply_panel(&panel, rows, out);
}

void pt_matrix_multiply(const pt_kernels *kernels, const pt_matrix *matrix, size_t chunk,
                        const pt_input *input, pt_output out) {
    const uint8_t *data = matrix->chunks + chunk * pt_chunk_bytes(matrix);
    pt_product_path path = pt_matrix_path(kernels, matrix, input->tokens);
    if (path == PT_PATH_FLOATS) {
        pt_float_rows rows = {input->values, input->stride, input->columns};
        kernels->multiply_floats(matrix->type, data, &rows, &out);
        return;
    }
    size_t groups = pt_groups_in(matrix->columns);
    for (size_t index = 0; index < groups; index++) {
        pt_group group = pt_chunk_group(matrix, data, index);
        if (path == PT_PATH_DIRECT) {
            kernels->multiply_direct(&group, blocks_of(input, index, 0), &out);
        } else {
            pt_int8_rows rows = rows_of(input, index);
            const float *scales = matrix->panel_scales + (chunk * groups + index) * PT_CHUNK_ROWS;
            multiply_through_panel(kernels, &group, scales, &rows, &out);
        }
        out.accumulate = true;
    }
}
