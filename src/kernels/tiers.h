// The sets of kernels that this build can choose from at run time.
#pragma once

#include "base/error.h"
#include "device/cpu_features.h"

// Within an architecture, a later tier needs more of the processor.
typedef enum pt_tier {
    PT_TIER_PORTABLE,
    PT_TIER_AVX2,
    PT_TIER_AVX512,
    PT_TIER_NEON,
    PT_TIER_DOTPROD,
    PT_TIER_I8MM,
    PT_TIER_COUNT
} pt_tier;

// "portable", "avx2", "avx512", "neon", "dotprod" or "i8mm".
const char *pt_tier_name(pt_tier tier);
bool pt_tier_parse(const char *name, pt_tier *tier, pt_error *error);

bool pt_tier_runs_on(pt_tier tier, pt_features features);

// The first guess before any measurement: the last tier that runs.
pt_tier pt_tier_default(pt_features features);
