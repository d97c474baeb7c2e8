// The steps that every quantizer of activations shares.
//
// Needs: maximum(a, b), largest_lane(values), round_to_int(values).
#pragma once

PT_INLINE vfloat magnitude(vfloat values) {
    return (vfloat)((vbits)values & 0x7fffffff);
}

PT_INLINE float peak_of(const float *values, size_t count) {
    vfloat peaks[2] = {0};
    for (size_t at = 0; at < count; at += PT_BLOCK_COLUMNS) {
        UNROLL
        for (size_t i = 0; i < BLOCK_VECTORS; i++)
            peaks[i % 2] = maximum(magnitude(load(values + at + i * LANES)), peaks[i % 2]);
    }
    return largest_lane(maximum(peaks[0], peaks[1]));
}

PT_INLINE void round_block(const float *values, float gain, vint rounded[BLOCK_VECTORS]) {
    UNROLL
    for (size_t i = 0; i < BLOCK_VECTORS; i++)
        rounded[i] = round_to_int(load(values + i * LANES) * gain);
}
