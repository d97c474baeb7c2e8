// AVX-512 with VNNI, whose dot product takes unsigned weights and signed activations.
#include <immintrin.h>

#define VECTOR_BYTES 64
#include "kernels/vector/types.h"
#include "kernels/x86/shared.h"

enum { SIGNED_BIAS = 128, DIRECT_TOKENS = 4, PANEL_ROWS = 6, PANEL_VECTORS = 4, FLOAT_SUMS = 24 };
enum { GATE_VECTORS = 4, DELTA_VECTORS = 2 };

PT_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    return _mm512_fmadd_ps(a, b, c);
}

PT_INLINE vfloat maximum(vfloat a, vfloat b) {
    return _mm512_max_ps(a, b);
}

PT_INLINE vfloat minimum(vfloat a, vfloat b) {
    return _mm512_min_ps(a, b);
}

PT_INLINE vfloat permute(vfloat values, vint lanes) {
    return _mm512_permutexvar_ps((__m512i)lanes, values);
}

PT_INLINE float largest_lane(vfloat values) {
    return _mm512_reduce_max_ps(values);
}

PT_INLINE float sum_floats(vfloat values) {
    return _mm512_reduce_add_ps(values);
}

PT_INLINE int32_t sum_ints(vint values) {
    return _mm512_reduce_add_epi32((__m512i)values);
}

PT_INLINE vint round_to_int(vfloat values) {
    return (vint)_mm512_cvtps_epi32(values);
}

PT_INLINE vfloat load_f16(const uint8_t *data) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)data));
}

PT_INLINE vfloat load_bf16(const uint8_t *data) {
    return (vfloat)((vbits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)data)) << 16);
}

PT_INLINE vint load_int8(const uint8_t *data) {
    return (vint)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)data));
}

PT_INLINE void store_f16(uint16_t *target, vfloat values) {
    _mm256_storeu_si256((void *)target, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

PT_INLINE void store_block(int8_t *codes, const vint values[BLOCK_VECTORS]) {
    UNROLL
    for (size_t i = 0; i < BLOCK_VECTORS; i++)
        _mm_storeu_si128((void *)(codes + i * LANES), _mm512_cvtepi32_epi8((__m512i)values[i]));
}

PT_INLINE vbytes load_table(const int8_t table[16]) {
    return (vbytes)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table));
}

PT_INLINE vbytes look_up(vbytes table, vbytes indexes) {
    return (vbytes)_mm512_shuffle_epi8((__m512i)table, (__m512i)indexes);
}

PT_INLINE vwords low_words_twice(vint values) {
    return (vwords)look_up((vbytes)values,
                           (vbytes)((lane_numbers() & 3) * 0x04040404 + 0x01000100));
}

PT_INLINE vwords multiply_high(vwords a, vwords b) {
    return (vwords)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b);
}

PT_INLINE vbytes high_bytes(vwords even, vwords odd) {
    return (vbytes)((even >> 8) | (odd & 0xff00));
}

PT_INLINE vint dot_step(vint sums, vbytes weights, activations codes, size_t quad) {
    __m512i inputs = _mm512_set1_epi32(load_quad(codes + 4 * quad));
    return (vint)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, inputs);
}

PT_INLINE vint dot_quads(pt_layout layout, vint sums, const vbytes *weights, activations codes,
                         size_t count) {
    (void)layout;
    UNROLL
    for (size_t quad = 0; quad < count; quad++)
        sums = dot_step(sums, weights[quad], codes, quad);
    return sums;
}

#define rotate_block rotate_in_words

#include "kernels/vector/dot_tile.h"

#include "kernels/vector/direct.h"
#include "kernels/vector/floats.h"
#include "kernels/vector/panel.h"
#include "kernels/vector/recurrent.h"
#include "kernels/vector/rows.h"
#include "kernels/vector/unpack.h"

void pt_install_avx512(pt_kernels *kernels) {
    kernels->multiply_direct = multiply_direct;
    kernels->unpack_panel = unpack_panel;
    kernels->multiply_floats = multiply_floats;
    install_panel(kernels);
    install_recurrent(kernels);
    install_rows(kernels);
}
