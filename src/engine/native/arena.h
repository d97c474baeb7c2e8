// Divides one buffer into pieces. The code that divides it also finds its size, in a dry run.
#pragma once

#include "base/numbers.h"
#include "kernels/layout.h"

typedef struct pt_arena {
    uint8_t *data; // While this is NULL, the pieces are only added up.
    size_t used;
} pt_arena;

static inline void *pt_take(pt_arena *from, size_t count, size_t size) {
    size_t at = from->used;
    from->used += pt_round_up(count * size, PT_CACHE_LINE);
    return from->data ? from->data + at : NULL;
}

// One row a token. Rows have room for whole chunks.
typedef struct pt_rows {
    float *values;
    size_t stride;
} pt_rows;

static inline pt_rows pt_take_rows(pt_arena *from, size_t rows, size_t width) {
    // An odd number of cache lines, or a column of rows would fall into one set of the cache.
    size_t stride = pt_round_up(width, PT_CHUNK_ROWS) + PT_CACHE_LINE / sizeof(float);
    return (pt_rows){pt_take(from, rows * stride, sizeof(float)), stride};
}

static inline float *pt_row(pt_rows rows, size_t token) {
    return rows.values + token * rows.stride;
}

static inline pt_rows pt_rows_from(pt_rows rows, size_t token) {
    return (pt_rows){pt_row(rows, token), rows.stride};
}

static inline pt_rows pt_columns_from(pt_rows rows, size_t column) {
    return (pt_rows){rows.values + column, rows.stride};
}
