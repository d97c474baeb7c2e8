// A stand-in for other apps: threads that keep rewriting a block of memory. They belong to this
// process, so they cannot outlive it.
#pragma once

#include "engine/footprint.h"

enum { PT_MAX_PRESSURE_THREADS = 4, PT_MAX_PRESSURE_BYTES = 1 << 30 };

typedef struct pt_pressure_size {
    size_t threads;
    size_t bytes;
    uint64_t floor_bytes; // With less memory available than this, the load lets go of its own.
} pt_pressure_size;

// Half of the usable cores, and half of the memory that is spare once `model` and a reserve have
// theirs, each up to its limit.
bool pt_pressure_choose(pt_pressure_size *size, const pt_device *device, pt_footprint model,
                        pt_error *error);

typedef struct pt_pressure pt_pressure;

// Returns once the load holds all its memory. `root` is as for pt_memory_read.
pt_pressure *pt_pressure_start(pt_pressure_size size, const char *root, pt_error *error);

// Fails if the load has had to let go.
bool pt_pressure_check(const pt_pressure *load, pt_error *error);

// Takes NULL too.
void pt_pressure_stop(pt_pressure *load);
