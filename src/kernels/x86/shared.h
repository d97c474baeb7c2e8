// The primitives that are the same at both x86 vector widths.
#pragma once

// Broadcasts from memory cost no arithmetic, so activations stay there.
typedef const int8_t *activations;

PT_INLINE activations load_activations(const int8_t *codes) {
    return codes;
}

typedef const float *four_floats;

PT_INLINE four_floats load_four(const float *values) {
    return values;
}

// The top `count` bits of each byte of `high`, followed by the top bits of `low`.
PT_INLINE vbytes shift_in(vbytes high, vbytes low, int count) {
    uint8_t kept = (uint8_t)(0xff00 >> count);
    return (high & kept) | ((vbytes)((vwords)low >> count) & (uint8_t)~kept);
}

PT_INLINE vfloat permute(vfloat values, vint lanes);

PT_INLINE vfloat swap_lanes(vfloat values, size_t distance) {
    return permute(values, lane_numbers() ^ (int32_t)distance);
}

PT_INLINE void exchange_columns(vfloat block[BLOCK_VECTORS]) {
    vint lanes = lane_numbers();
    UNROLL
    for (size_t i = 0; i < BLOCK_VECTORS; i++)
        block[i] = permute(block[i], (lanes & ~5) | (lanes & 1) << 2 | (lanes >> 2 & 1));
}

// Many x86 cores take a hundred cycles over a subnormal. Returns the mode to restore.
PT_INLINE unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return mode;
}

PT_INLINE void restore_subnormals(unsigned mode) {
    _mm_setcsr(mode);
}
