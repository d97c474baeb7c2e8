// Finding the fastest config: kernels and cores in one sweep, then the KV type at depth in another.
#pragma once

#include "tune/plan.h"
#include "tune/sweep.h"

typedef enum pt_effort { PT_EFFORT_QUICK, PT_EFFORT_NORMAL, PT_EFFORT_FULL } pt_effort;

typedef struct pt_speeds {
    double prefill; // Tokens a second.
    double decode;
} pt_speeds;

// decode^0.65 x prefill^0.35. Only ratios of scores mean anything.
double pt_score(pt_speeds speeds);

pt_speeds pt_arm_speeds(const pt_arm *arm); // Medians.

typedef struct pt_verdict {
    pt_config winner;
    // At no depth, with an f16 cache.
    pt_speeds speeds;
    pt_speeds default_speeds; // The first guess's; zeros if it was rejected.
    pt_speeds generic_speeds; // The portable kernels'.
    size_t arm_count;
    pt_arm arms[PT_TIER_COUNT * PT_MAX_TEAMS + PT_KV_TYPE_COUNT]; // In the order of the sweeps.
} pt_verdict;

// The caller frees the verdict with free().
pt_verdict *pt_search(const pt_plan *plan, pt_effort effort, const pt_probe *probe,
                      const pt_progress *progress, pt_error *error);
