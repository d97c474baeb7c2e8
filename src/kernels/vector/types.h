// The headers in this folder are kernels written once for any vector width. An instruction set's
// file defines VECTOR_BYTES, includes this header, defines the primitives that each kernel header
// lists, and then includes those headers.
#pragma once

#include "kernels/kernels.h"

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vbits __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vwords __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vbytes __attribute__((vector_size(VECTOR_BYTES)));

enum {
    LANES = VECTOR_BYTES / 4,
    TILE_VECTORS = PT_TILE_ROWS / LANES,
    BLOCK_VECTORS = PT_BLOCK_COLUMNS / LANES,
    CHUNK_VECTORS = PT_CHUNK_ROWS / LANES,
};

// For loops with constant bounds over arrays that must live in registers.
#if defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

// Calls function(count, ...) with a constant count from 1 to `most`, which is at most 7.
#define WITH_COUNT(count, most, function, ...)                                                     \
    switch (count) {                                                                               \
        COUNT_CASE(1, most, function, __VA_ARGS__)                                                 \
        COUNT_CASE(2, most, function, __VA_ARGS__)                                                 \
        COUNT_CASE(3, most, function, __VA_ARGS__)                                                 \
        COUNT_CASE(4, most, function, __VA_ARGS__)                                                 \
        COUNT_CASE(5, most, function, __VA_ARGS__)                                                 \
        COUNT_CASE(6, most, function, __VA_ARGS__)                                                 \
        COUNT_CASE(7, most, function, __VA_ARGS__)                                                 \
    default:                                                                                       \
        __builtin_unreachable();                                                                   \
    }
#define COUNT_CASE(count, most, function, ...)                                                     \
    case count:                                                                                    \
        if ((count) <= (most))                                                                     \
            function(count, __VA_ARGS__);                                                          \
        break;

PT_INLINE vfloat load(const float *values) {
    vfloat vector;
    memcpy(&vector, values, sizeof vector);
    return vector;
}

PT_INLINE void store(float *values, vfloat vector) {
    memcpy(values, &vector, sizeof vector);
}

PT_INLINE vbytes load_bytes(const void *data) {
    vbytes vector;
    memcpy(&vector, data, sizeof vector);
    return vector;
}

PT_INLINE void store_bytes(void *data, vbytes vector) {
    memcpy(data, &vector, sizeof vector);
}

// Subtracting zero, unlike adding it, changes no value, so this is a plain broadcast.
PT_INLINE vfloat splat(float value) {
    return value - (vfloat){0};
}

PT_INLINE vint splat_int(int32_t value) {
    return value + (vint){0};
}

PT_INLINE vfloat to_float(vint values) {
    return __builtin_convertvector(values, vfloat);
}

PT_INLINE vint lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vint)load_bytes(numbers);
}

// `chosen` where the mask is set, `other` elsewhere.
PT_INLINE vfloat choose(vint mask, vfloat chosen, vfloat other) {
    return (vfloat)((mask & (vint)chosen) | (~mask & (vint)other));
}

PT_INLINE int32_t load_quad(const int8_t *codes) {
    int32_t quad;
    memcpy(&quad, codes, sizeof quad);
    return quad;
}
