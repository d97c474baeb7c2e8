// The instructions that every core of a processor can run.
#pragma once

#include <stdint.h>

#include "base/json.h"

typedef enum pt_feature {
    PT_FEATURE_NEON = 1 << 0,
    PT_FEATURE_DOTPROD = 1 << 1,
    PT_FEATURE_I8MM = 1 << 2,
    PT_FEATURE_AVX2 = 1 << 3,        // With FMA and F16C.
    PT_FEATURE_AVX512_VNNI = 1 << 4, // With AVX-512 F, BW, DQ and VL.
    PT_FEATURE_FP16 = 1 << 5,        // Arm's half-precision vector arithmetic.
    PT_FEATURE_SVE = 1 << 6,
    PT_FEATURE_SVE2 = 1 << 7,
    PT_FEATURE_SME = 1 << 8,
    PT_FEATURE_SME2 = 1 << 9,
    PT_FEATURE_AVX_VNNI = 1 << 10,
    PT_FEATURE_AVX512_FP16 = 1 << 11,
    PT_FEATURE_AMX_INT8 = 1 << 12,
} pt_feature;

enum {
    PT_FEATURE_COUNT = 13,
    PT_X86_FEATURES = PT_FEATURE_AVX2 | PT_FEATURE_AVX512_VNNI | PT_FEATURE_AVX_VNNI |
                      PT_FEATURE_AVX512_FP16 | PT_FEATURE_AMX_INT8,
    PT_ARM_FEATURES = ((1 << PT_FEATURE_COUNT) - 1) & ~PT_X86_FEATURES,
};

typedef uint32_t pt_features; // A union of pt_feature bits.

// Those of the processor that this program is running on.
pt_features pt_features_here(void);

// Those on a "Features" or "flags" line of /proc/cpuinfo.
pt_features pt_features_listed(const char *line);

// A list of the enumerators' names in lower case, such as "dotprod".
json_t *pt_features_json(pt_features set);
