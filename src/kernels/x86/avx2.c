// AVX2 with FMA and F16C. With no int8 dot product, narrow codes summed in 16 bits beat a panel of
// full bytes, so prefill uses the direct kernel too, in the order of long_batch.h.
#include <immintrin.h>

#define VECTOR_BYTES 32
#include "kernels/vector/types.h"
#include "kernels/x86/shared.h"

enum { SIGNED_BIAS = 0, DIRECT_TOKENS = 4, PANEL_ROWS = 4, PANEL_VECTORS = 2, FLOAT_SUMS = 12 };
enum { GATE_VECTORS = 1, DELTA_VECTORS = 2 };

PT_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    return _mm256_fmadd_ps(a, b, c);
}

PT_INLINE vfloat maximum(vfloat a, vfloat b) {
    return _mm256_max_ps(a, b);
}

PT_INLINE vfloat minimum(vfloat a, vfloat b) {
    return _mm256_min_ps(a, b);
}

PT_INLINE vfloat permute(vfloat values, vint lanes) {
    return _mm256_permutevar8x32_ps(values, (__m256i)lanes);
}

PT_INLINE float largest_lane(vfloat values) {
    UNROLL
    for (size_t distance = 4; distance; distance /= 2)
        values = maximum(values, swap_lanes(values, distance));
    return values[0];
}

PT_INLINE float sum_floats(vfloat values) {
    UNROLL
    for (size_t distance = 4; distance; distance /= 2)
        values += swap_lanes(values, distance);
    return values[0];
}

PT_INLINE int32_t sum_ints(vint values) {
    UNROLL
    for (size_t distance = 4; distance; distance /= 2)
        values += (vint)swap_lanes((vfloat)values, distance);
    return values[0];
}

PT_INLINE vint round_to_int(vfloat values) {
    return (vint)_mm256_cvtps_epi32(values);
}

PT_INLINE vfloat load_f16(const uint8_t *data) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)data));
}

PT_INLINE vfloat load_bf16(const uint8_t *data) {
    return (vfloat)((vbits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)data)) << 16);
}

PT_INLINE vint load_int8(const uint8_t *data) {
    return (vint)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)data));
}

PT_INLINE void store_f16(uint16_t *target, vfloat values) {
    _mm_storeu_si128((void *)target, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

PT_INLINE void store_block(int8_t *codes, const vint values[BLOCK_VECTORS]) {
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)values[0], (__m256i)values[1]),
                                       _mm256_packs_epi32((__m256i)values[2], (__m256i)values[3]));
    // Packing works within each half of the vector, which leaves the quads out of order.
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    store_bytes(codes, (vbytes)_mm256_permutevar8x32_epi32(bytes, order));
}

PT_INLINE vbytes load_table(const int8_t table[16]) {
    return (vbytes)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
}

PT_INLINE vbytes look_up(vbytes table, vbytes indexes) {
    return (vbytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)indexes);
}

PT_INLINE vint add_pairs(vint sums, __m256i pairs) {
    return sums + (vint)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

PT_INLINE __m256i repeat_quad(activations codes, size_t quad) {
    return _mm256_set1_epi32(load_quad(codes + 4 * quad));
}

// The multiplier needs one side unsigned, so the weights' signs move to the activations.
PT_INLINE __m256i multiply_pairs(bool is_signed, vbytes weights, __m256i inputs) {
    if (!is_signed)
        return _mm256_maddubs_epi16((__m256i)weights, inputs);
    return _mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)weights),
                                _mm256_sign_epi8(inputs, (__m256i)weights));
}

PT_INLINE vint dot_step(vint sums, vbytes weights, activations codes, size_t quad) {
    return add_pairs(sums, multiply_pairs(true, weights, repeat_quad(codes, quad)));
}

PT_INLINE size_t pairs_in_16_bits(pt_layout layout) {
    return pt_layout_is_signed(layout) ? 1 : 128U >> layout.bits;
}

PT_INLINE vint dot_quads(pt_layout layout, vint sums, const vbytes *weights, activations codes,
                         size_t count) {
    __m256i pairs = _mm256_setzero_si256();
    UNROLL
    for (size_t quad = 0; quad < count; quad++) {
        pairs = _mm256_add_epi16(pairs, multiply_pairs(pt_layout_is_signed(layout), weights[quad],
                                                       repeat_quad(codes, quad)));
        if ((quad + 1) % pairs_in_16_bits(layout) == 0) {
            sums = add_pairs(sums, pairs);
            pairs = _mm256_setzero_si256();
        }
    }
    return sums;
}

#include "kernels/vector/dot_tile.h"

#include "kernels/vector/direct.h"
#include "kernels/vector/floats.h"
#include "kernels/vector/panel.h"
#include "kernels/vector/recurrent.h"
#include "kernels/vector/rows.h"
#include "kernels/x86/long_batch.h"

void pt_install_avx2(pt_kernels *kernels) {
    kernels->multiply_direct = multiply_any_batch;
    kernels->unpack_panel = NULL;
    kernels->multiply_floats = multiply_floats;
    install_panel(kernels);
    install_recurrent(kernels);
    install_rows(kernels);
}
