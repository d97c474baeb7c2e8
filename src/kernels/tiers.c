#include "kernels/tiers.h"

#include <strings.h>

static const struct {
    const char *name;
    pt_features needs;
} tiers[PT_TIER_COUNT] = {
    [PT_TIER_PORTABLE] = {"portable", 0},
    [PT_TIER_AVX2] = {"avx2", PT_FEATURE_AVX2},
    [PT_TIER_AVX512] = {"avx512", PT_FEATURE_AVX2 | PT_FEATURE_AVX512_VNNI},
    [PT_TIER_NEON] = {"neon", PT_FEATURE_NEON},
    [PT_TIER_DOTPROD] = {"dotprod", PT_FEATURE_NEON | PT_FEATURE_DOTPROD},
    [PT_TIER_I8MM] = {"i8mm", PT_FEATURE_NEON | PT_FEATURE_DOTPROD | PT_FEATURE_I8MM},
};

const char *pt_tier_name(pt_tier tier) {
    return tiers[tier].name;
}

bool pt_tier_parse(const char *name, pt_tier *tier, pt_error *error) {
    for (pt_tier candidate = 0; candidate < PT_TIER_COUNT; candidate++) {
        if (strcasecmp(name, tiers[candidate].name) == 0) {
            *tier = candidate;
            return true;
        }
    }
    return PT_FAIL(error, "the kernels are portable, avx2, avx512, neon, dotprod or i8mm, not '%s'",
                   name);
}

bool pt_tier_runs_on(pt_tier tier, pt_features features) {
    return (features & tiers[tier].needs) == tiers[tier].needs;
}

pt_tier pt_tier_default(pt_features features) {
    pt_tier tier = PT_TIER_COUNT - 1;
    while (!pt_tier_runs_on(tier, features))
        tier--;
    return tier;
}
