// Packed matrices, and their products with a batch of activations, a chunk of 64 rows at a time.
#pragma once

#include "kernels/kernels.h"

typedef struct pt_matrix {
    pt_tensor_type type;
    size_t rows;
    size_t columns;
    const uint8_t *chunks;
    const float *panel_scales; // [chunk][group][64]; NULL if the matrix never takes the panel path.
} pt_matrix;

static inline size_t pt_matrix_chunks(const pt_matrix *matrix) {
    return pt_divide_up(matrix->rows, PT_CHUNK_ROWS);
}

static inline size_t pt_groups_in(size_t columns) {
    return pt_divide_up(columns, PT_GROUP_COLUMNS);
}

size_t pt_chunk_bytes(const pt_matrix *matrix);

// A group of the quantized chunk at `chunk`.
pt_group pt_chunk_group(const pt_matrix *matrix, const uint8_t *chunk, size_t index);

void pt_matrix_row(const pt_matrix *matrix, size_t row, float *values);

// The form in which a product takes its activations.
typedef enum pt_product_path {
    PT_PATH_FLOATS = 1 << 0,
    PT_PATH_DIRECT = 1 << 1,
    PT_PATH_PANEL = 1 << 2,
} pt_product_path;

// Up to this many tokens never take the panel path, so they get exactly the results of decode.
enum { PT_SHORT_BATCH = 8 };

pt_product_path pt_matrix_path(const pt_kernels *kernels, const pt_matrix *matrix, size_t tokens);

// A batch of activations, in the forms that the matrices which read it need.
typedef struct pt_input {
    unsigned paths; // A union of pt_product_path bits.
    size_t tokens;
    size_t columns;
    const float *values; // [token][stride]
    size_t stride;
    pt_block *blocks;     // [group][token][8]
    int8_t *codes;        // [group][token, rounded up to even][256]
    pt_row_scale *scales; // [group][token]
} pt_input;

// Makes the quantized forms of one token's values in one group of columns, or in all.
void pt_input_prepare_group(const pt_kernels *kernels, const pt_input *input, size_t token,
                            size_t group);
void pt_input_prepare(const pt_kernels *kernels, const pt_input *input, size_t token);

// Computes rows 64 * chunk and up for all of the input's tokens.
void pt_matrix_multiply(const pt_kernels *kernels, const pt_matrix *matrix, size_t chunk,
                        const pt_input *input, pt_output out);
