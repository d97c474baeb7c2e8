// The instructions that every core of a processor can run.
#pragma once

#include <stdint.h>

typedef enum pt_feature {
    PT_FEATURE_NEON = 1 << 0,
    PT_FEATURE_DOTPROD = 1 << 1,
    PT_FEATURE_I8MM = 1 << 2,
    PT_FEATURE_AVX2 = 1 << 3,        // With FMA and F16C.
    PT_FEATURE_AVX512_VNNI = 1 << 4, // With AVX-512 F, BW, DQ and VL.
} pt_feature;

typedef uint32_t pt_features; // A union of pt_feature bits.

// Those of the processor that this program is running on.
pt_features pt_features_here(void);
