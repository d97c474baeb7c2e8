// A set of processor numbers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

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
bool pt_cpu_set_contains(const pt_cpu_set *set, const pt_cpu_set *subset);
bool pt_cpu_set_equal(const pt_cpu_set *a, const pt_cpu_set *b);
pt_cpu_set pt_cpu_set_union(const pt_cpu_set *a, const pt_cpu_set *b);
pt_cpu_set pt_cpu_set_intersection(const pt_cpu_set *a, const pt_cpu_set *b);

// The cores that the calling thread may run on.
pt_cpu_set pt_cpu_set_allowed(void);

// A set as Linux writes it, such as "0-3,6". The empty set is the empty text.
typedef struct pt_cpu_list {
    char text[PT_MAX_CPUS * 4];
} pt_cpu_list;

pt_cpu_list pt_cpu_set_format(const pt_cpu_set *set);

// White space may follow the list.
bool pt_cpu_set_parse(const char *text, pt_cpu_set *set, pt_error *error);
