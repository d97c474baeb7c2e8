// SplitMix64: a seeded generator that gives the same numbers on every platform.
#pragma once

#include <stdint.h>

#include "base/clock.h"

typedef struct pt_random {
    uint64_t state; // Any value is a good seed.
} pt_random;

static inline uint64_t pt_random_next(pt_random *random) {
    uint64_t mixed = random->state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

// A seed for a run that need not repeat. It has 32 bits, so that users can type it.
static inline uint32_t pt_fresh_seed(void) {
    return (uint32_t)pt_random_next(&(pt_random){(uint64_t)(pt_now() * 1e9)});
}

// Uniform in [0, 1).
static inline double pt_random_unit(pt_random *random) {
    return (double)(pt_random_next(random) >> 11) * 0x1p-53;
}
