// The primitives that need only ARMv8.0.
#pragma once

#include <arm_neon.h>

#define VECTOR_BYTES 16
#include "kernels/vector/types.h"

enum { SIGNED_BIAS = 0 };

PT_INLINE vfloat fused(vfloat a, vfloat b, vfloat c) {
    return vfmaq_f32(c, a, b);
}

PT_INLINE vfloat maximum(vfloat a, vfloat b) {
    return vmaxnmq_f32(a, b);
}

PT_INLINE vfloat minimum(vfloat a, vfloat b) {
    return vminnmq_f32(a, b);
}

PT_INLINE vfloat swap_lanes(vfloat values, size_t distance) {
    return distance == 2 ? vextq_f32(values, values, 2) : vrev64q_f32(values);
}

PT_INLINE void exchange_columns(vfloat block[BLOCK_VECTORS]) {
    UNROLL
    for (size_t i = 0; i < BLOCK_VECTORS; i += 2) {
        float32x4x2_t pair = vtrnq_f32(block[i], block[i + 1]);
        block[i] = pair.val[0];
        block[i + 1] = pair.val[1];
    }
}

PT_INLINE float largest_lane(vfloat values) {
    return vmaxnmvq_f32(values);
}

PT_INLINE float sum_floats(vfloat values) {
    return vaddvq_f32(values);
}

PT_INLINE int32_t sum_ints(vint values) {
    return vaddvq_s32(values);
}

PT_INLINE vint round_to_int(vfloat values) {
    return vcvtnq_s32_f32(values);
}

PT_INLINE vfloat load_f16(const uint8_t *data) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(data)));
}

PT_INLINE vfloat load_bf16(const uint8_t *data) {
    return (vfloat)vshll_n_u16(vreinterpret_u16_u8(vld1_u8(data)), 16);
}

PT_INLINE vint load_int8(const uint8_t *data) {
    int8x8_t bytes = vreinterpret_s8_s32(vdup_n_s32(load_quad((const int8_t *)data)));
    return vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
}

PT_INLINE void store_f16(uint16_t *target, vfloat values) {
    vst1_u16(target, vreinterpret_u16_f16(vcvt_f16_f32(values)));
}

PT_INLINE void store_block(int8_t *codes, const vint values[BLOCK_VECTORS]) {
    UNROLL
    for (size_t i = 0; i < BLOCK_VECTORS; i += 4) {
        vwords first = vuzp1q_u16((vwords)values[i], (vwords)values[i + 1]);
        vwords second = vuzp1q_u16((vwords)values[i + 2], (vwords)values[i + 3]);
        store_bytes(codes + i * LANES, vuzp1q_u8((vbytes)first, (vbytes)second));
    }
}

// The top `count` bits of each byte of `high`, followed by the top bits of `low`.
#define shift_in(high, low, count) vsriq_n_u8(high, low, count)

PT_INLINE vbytes load_table(const int8_t table[16]) {
    return load_bytes(table);
}

PT_INLINE vbytes look_up(vbytes table, vbytes indexes) {
    return vqtbl1q_u8(table, indexes);
}
