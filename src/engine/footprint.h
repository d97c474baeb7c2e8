// The memory that an engine takes, and whether a device has it.
#pragma once

#include "device/device.h"

// Bytes in memory while generating with a full context. Until then the cache takes less.
typedef struct pt_footprint {
    uint64_t weights;
    uint64_t cache;
    uint64_t rest; // A batch's activations, the vocabulary and the program.
} pt_footprint;

// Our code and its libraries, their heaps and the threads' stacks, as measured.
enum { PT_NATIVE_PROGRAM_BYTES = 4000000 };

static inline uint64_t pt_footprint_total(pt_footprint footprint) {
    return footprint.weights + footprint.cache + footprint.rest;
}

typedef enum pt_fit_verdict { PT_FITS, PT_TIGHT_FIT, PT_TOO_BIG } pt_fit_verdict;

// The most bytes that get `verdict`, which is not PT_TOO_BIG. Unknown memory sets no limit.
uint64_t pt_fit_limit(pt_memory memory, pt_fit_verdict verdict);

pt_fit_verdict pt_fit_judge(pt_footprint footprint, pt_memory memory);

// `mapped_bytes` of files are in use, though the system counts them as available.
bool pt_memory_is_short(pt_memory memory, uint64_t mapped_bytes);
