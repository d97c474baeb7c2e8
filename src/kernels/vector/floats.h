// Products with a panel of floats: unquantized weights, and attention over an f16 cache.
//
// Needs: FLOAT_SUMS (how many vectors of sums fit in registers), fused(a, b, c), load_f16(data),
// load_bf16(data).
#pragma once

enum {
    FLOAT_ROWS = 6,
    FLOAT_SLICE = 64, // Lines of the panel that stay in the first-level cache for all rows.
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

PT_INLINE void multiply_floats_as(pt_tensor_type type, const uint8_t *panel, pt_float_rows input,
                                  pt_output out) {
    for (size_t k = 0; k < input.depth; k += FLOAT_SLICE, out.accumulate = true) {
        for (size_t row = 0; row < out.rows; row += FLOAT_ROWS) {
            pt_float_rows slice = {input.values + row * input.stride + k, input.stride,
                                   pt_min(FLOAT_SLICE, input.depth - k)};
            pt_output part = out;
            part.values += row * out.stride;
            WITH_COUNT(pt_min(FLOAT_ROWS, out.rows - row), FLOAT_ROWS, multiply_float_rows, type,
                       panel + k * PT_CHUNK_ROWS * value_bytes(type), slice, part)
        }
    }
}

static void multiply_floats(pt_tensor_type type, const void *panel, const pt_float_rows *input,
                            const pt_output *out) {
    if (type == PT_TYPE_F16)
        multiply_floats_as(PT_TYPE_F16, panel, *input, *out);
    else if (type == PT_TYPE_BF16)
        multiply_floats_as(PT_TYPE_BF16, panel, *input, *out);
    else
        multiply_floats_as(PT_TYPE_F32, panel, *input, *out);
}
