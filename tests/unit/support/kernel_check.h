// What the kernel tests share: the tiers to try, their input, and a comparison.
#pragma once

#include "base/random.h"
#include "kernels/kernels.h"

typedef enum pattern {
    PATTERN_RANDOM,
    PATTERN_OUTLIERS, // A few values are a thousand times the rest.
    PATTERN_FLAT,     // All alike, the worst case for every sum.
    PATTERN_ZERO,
    PATTERN_COUNT
} pattern;

// These return guarded buffers.
float *floats_in(pattern kind, size_t count, pt_random *random);
float *copy_of(const float *values, size_t count);

// Calls `check` for each tier that runs here, portable included, and frees guarded buffers after.
void for_each_tier(void (*check)(const pt_kernels *kernels, const pt_kernels *portable));

typedef struct tier_check {
    void (*run)(const pt_kernels *kernels, const pt_kernels *portable);
} tier_check;

void on_every_tier(void **state);

// An entry in cmocka's list of tests.
#define ON_EVERY_TIER(function)                                                                    \
    {                                                                                              \
        #function, on_every_tier, NULL, NULL, &(tier_check) {                                      \
            function                                                                               \
        }                                                                                          \
    }

float largest_magnitude(const float *values, size_t count);

// Fails, naming the tier, unless every difference is at most `tolerance`.
void assert_near(const float *values, const float *expected, size_t count, float tolerance);
