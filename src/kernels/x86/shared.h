// The primitives that are the same at both x86 vector widths.
#pragma once

// Broadcasts from memory cost no arithmetic, so activations stay there.
typedef const int8_t *activations;

PT_INLINE activations load_activations(const int8_t *codes) {
    return codes;
}

// The top `count` bits of each byte of `high`, followed by the top bits of `low`.
PT_INLINE vbytes shift_in(vbytes high, vbytes low, int count) {
    uint8_t kept = (uint8_t)(0xff00 >> count);
    return (high & kept) | ((vbytes)((vwords)low >> count) & (uint8_t)~kept);
}
