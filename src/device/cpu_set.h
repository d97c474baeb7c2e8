// A set of processor numbers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PT_MAX_CPUS = 1024 };

typedef struct pt_cpu_set {
    uint64_t words[PT_MAX_CPUS / 64];
} pt_cpu_set;

static inline bool pt_cpu_set_has(const pt_cpu_set *set, size_t cpu) {
    return set->words[cpu / 64] >> (cpu % 64) & 1;
}

static inline void pt_cpu_set_add(pt_cpu_set *set, size_t cpu) {
    set->words[cpu / 64] |= (uint64_t)1 << (cpu % 64);
}

size_t pt_cpu_set_count(const pt_cpu_set *set);

// The cores that the calling thread may run on.
pt_cpu_set pt_cpu_set_allowed(void);
