// Products with a panel of floats: unquantized weights, and attention over an f16 cache.
//
// Needs: FLOAT_SUMS (how many vectors of sums fit in registers), fused(a, b, c), load_f16(data),
// load_bf16(data).
#pragma once

#include <stdalign.h>

enum {
    FLOAT_ROWS = 6,
    FLOAT_SLICE = 64, // Lines of the panel that stay in the first-level cache for all rows.
    WIDEN_ABOVE_ROWS = 2 * FLOAT_ROWS, // Then converting a slice once is cheaper.
    FLOAT_PREFETCH_BYTES = 4096,
};

PT_INLINE size_t value_bytes(pt_tensor_type type) {
    return type == PT_TYPE_F32 ? sizeof(float) : sizeof(uint16_t);
}

PT_INLINE vfloat load_as(pt_tensor_type type, const uint8_t *data) {
    if (type == PT_TYPE_F32)
        return (vfloat)load_bytes(data);
    return type == PT_TYPE_F16 ? load_f16(data) : load_bf16(data);
}

// Few rows take more columns at once, to keep enough sums in flight.
PT_INLINE size_t strip_vectors(size_t rows) {
    size_t fitting = FLOAT_SUMS / rows;
    return pt_min(CHUNK_VECTORS, fitting >= 8 ? 8 : fitting >= 4 ? 4 : 2);
}

PT_INLINE void multiply_strip(size_t rows, pt_tensor_type type, const uint8_t *panel,
                              pt_float_rows input, pt_output out) {
    size_t vectors = strip_vectors(rows);
    size_t vector_bytes = LANES * value_bytes(type);
    vfloat sums[FLOAT_ROWS][8];
    UNROLL
    for (size_t row = 0; row < rows; row++) {
        UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[row][i] =
                out.accumulate ? load(out.values + row * out.stride + i * LANES) : splat(0);
    }
    for (size_t k = 0; k < input.depth; k++, panel += PT_CHUNK_ROWS * value_bytes(type)) {
        vfloat line[8];
        UNROLL
        for (size_t i = 0; i < vectors; i++) {
            if (i * vector_bytes % PT_CACHE_LINE == 0)
                __builtin_prefetch(panel + i * vector_bytes + FLOAT_PREFETCH_BYTES);
            line[i] = load_as(type, panel + i * vector_bytes);
        }
        UNROLL
        for (size_t row = 0; row < rows; row++) {
            vfloat factor = splat(input.values[row * input.stride + k]);
            UNROLL
            for (size_t i = 0; i < vectors; i++)
                sums[row][i] = fused(line[i], factor, sums[row][i]);
        }
    }
    UNROLL
    for (size_t row = 0; row < rows; row++) {
        UNROLL
        for (size_t i = 0; i < vectors; i++)
            store(out.values + row * out.stride + i * LANES, sums[row][i]);
    }
}

PT_INLINE void multiply_float_rows(size_t rows, pt_tensor_type type, const uint8_t *panel,
                                   pt_float_rows input, pt_output out) {
    size_t width = strip_vectors(rows) * LANES;
    for (size_t column = 0; column < PT_CHUNK_ROWS; column += width, out.values += width)
        multiply_strip(rows, type, panel + column * value_bytes(type), input, out);
}

PT_INLINE void multiply_slice(pt_tensor_type type, const uint8_t *slice, pt_float_rows input,
                              pt_output out) {
    for (size_t row = 0; row < out.rows; row += FLOAT_ROWS) {
        WITH_COUNT(pt_min(FLOAT_ROWS, out.rows - row), FLOAT_ROWS, multiply_float_rows, type, slice,
                   input, out)
        input.values += FLOAT_ROWS * input.stride;
        out.values += FLOAT_ROWS * out.stride;
    }
}

PT_INLINE void widen_slice(pt_tensor_type type, const uint8_t *slice, size_t depth, float *out) {
    for (size_t k = 0; k < depth; k++, out += PT_CHUNK_ROWS) {
        UNROLL
        for (size_t i = 0; i < PT_CHUNK_ROWS; i += LANES, slice += LANES * value_bytes(type)) {
            if (i * value_bytes(type) % PT_CACHE_LINE == 0)
                __builtin_prefetch(slice + FLOAT_PREFETCH_BYTES);
            store(out + i, load_as(type, slice));
        }
    }
}

static void multiply_floats(pt_tensor_type type, const void *panel, const pt_float_rows *input,
                            const pt_output *out) {
    pt_output sums = *out;
    for (size_t k = 0; k < input->depth; k += FLOAT_SLICE, sums.accumulate = true) {
        const uint8_t *slice = (const uint8_t *)panel + k * PT_CHUNK_ROWS * value_bytes(type);
        pt_float_rows rows = {input->values + k, input->stride,
                              pt_min(FLOAT_SLICE, input->depth - k)};
        alignas(PT_CACHE_LINE) float widened[FLOAT_SLICE * PT_CHUNK_ROWS];
        bool widen = type != PT_TYPE_F32 && sums.rows > WIDEN_ABOVE_ROWS;
        if (widen && type == PT_TYPE_F16)
            widen_slice(PT_TYPE_F16, slice, rows.depth, widened);
        else if (widen)
            widen_slice(PT_TYPE_BF16, slice, rows.depth, widened);

        if (widen || type == PT_TYPE_F32)
            multiply_slice(PT_TYPE_F32, widen ? (const uint8_t *)widened : slice, rows, sums);
        else if (type == PT_TYPE_F16)
            multiply_slice(PT_TYPE_F16, slice, rows, sums);
        else
            multiply_slice(PT_TYPE_BF16, slice, rows, sums);
    }
}
