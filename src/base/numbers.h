// Small arithmetic that every layer needs.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PT_COUNT(array) (sizeof(array) / sizeof *(array))

static inline size_t pt_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t pt_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t pt_divide_up(size_t value, size_t step) {
    return (value + step - 1) / step;
}

static inline size_t pt_round_up(size_t value, size_t step) {
    return pt_divide_up(value, step) * step;
}

static inline float pt_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float pt_float_from_bf16(uint16_t bits) {
    return pt_float_from_bits((uint32_t)bits << 16);
}

// A cast from _Float16 is a slow library call on baseline x86-64; this inlines and vectorizes.
static inline float pt_float_from_f16(uint16_t bits) {
    uint32_t magnitude = bits & 0x7fffU;
    uint32_t sign = (uint32_t)(bits & 0x8000U) << 16;
    float subnormal = (float)(int32_t)magnitude * (sign ? -0x1p-24F : 0x1p-24F);
    uint32_t rebias = magnitude >= 0x7c00 ? 0x70000000 : 0x38000000;
    return magnitude < 0x400 ? subnormal : pt_float_from_bits(sign | ((magnitude << 13) + rebias));
}

static inline uint16_t pt_f16_from_float(float value) {
    _Float16 half = (_Float16)value;
    uint16_t bits;
    memcpy(&bits, &half, sizeof bits);
    return bits;
}
