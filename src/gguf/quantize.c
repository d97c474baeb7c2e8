#include "gguf/quantize.h"

#include <math.h>

#include "base/numbers.h"

enum { BLOCK = 32 };

static void store_u16(uint8_t *bytes, uint16_t value) {
    memcpy(bytes, &value, sizeof value);
}

// Rounds to the nearest, and ties to even.
static uint16_t bf16_from_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// The first of the values that lie furthest from zero.
static float find_extreme(const float *values) {
    float extreme = 0;
    for (size_t i = 0; i < BLOCK; i++)
        if (fabsf(values[i]) > fabsf(extreme))
            extreme = values[i];
    return extreme;
}

// A scale too small to invert is zero as an f16, so its codes do not matter.
static float invert(float scale) {
    return isnormal(scale) ? 1 / scale : 0;
}

static void quantize_q8_0(const float *values, uint8_t *block) {
    float scale = fabsf(find_extreme(values)) / 127;
    float inverse = invert(scale);
    store_u16(block, pt_f16_from_float(scale));
    for (size_t i = 0; i < BLOCK; i++)
        block[2 + i] = (uint8_t)(int)roundf(values[i] * inverse);
}

static void quantize_q4_0(const float *values, uint8_t *block) {
    float scale = find_extreme(values) / -8;
    float inverse = invert(scale);
    uint8_t codes[BLOCK];
    for (size_t i = 0; i < BLOCK; i++) {
        float level = values[i] * inverse; // Rounded before the addition; see CMakeLists.txt.
        int code = (int)(level + 8.5F);
        codes[i] = (uint8_t)(code < 15 ? code : 15);
    }
    store_u16(block, pt_f16_from_float(scale));
    for (size_t i = 0; i < BLOCK / 2; i++)
        block[2 + i] = (uint8_t)(codes[i] | codes[i + BLOCK / 2] << 4);
}

void pt_type_from_floats(pt_tensor_type type, const float *values, size_t count, uint8_t *data) {
    if (type == PT_TYPE_F32) {
        memcpy(data, values, count * sizeof *values);
    } else if (type == PT_TYPE_F16) {
        for (size_t i = 0; i < count; i++)
            store_u16(data + 2 * i, pt_f16_from_float(values[i]));
    } else if (type == PT_TYPE_BF16) {
        for (size_t i = 0; i < count; i++)
            store_u16(data + 2 * i, bf16_from_float(values[i]));
    } else {
        size_t block_bytes = pt_type_bytes(type, BLOCK);
        for (size_t i = 0; i < count; i += BLOCK, data += block_bytes)
            (type == PT_TYPE_Q8_0 ? quantize_q8_0 : quantize_q4_0)(values + i, data);
    }
}
