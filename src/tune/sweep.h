// Measuring configs against each other: answers first, then speeds in interleaved rounds.
#pragma once

#include "tune/probe.h"
#include "tune/samples.h"

// Right kernels have measured up to 0.007 on trained models, and 0.022 on stand-ins.
#define PT_MAX_DIVERGENCE 0.1

typedef enum pt_phase { PT_PREFILL, PT_DECODE, PT_PHASE_COUNT } pt_phase;

typedef struct pt_arm {
    pt_config config;
    pt_check check;
    char rejection[160]; // Why its speed does not count; empty if it does.
    pt_trial trial;      // Shorter than the sweep's if the arm is far too slow to win.
    pt_samples rates[PT_PHASE_COUNT];
} pt_arm;

typedef struct pt_sweep {
    const char *task;
    pt_trial trial;
    size_t rounds;
    pt_arm *arms; // Zeros but for their configs.
    size_t arm_count;
} pt_sweep;

// Fills the arms. One that fails or answers wrongly is rejected, and the rest go on.
bool pt_sweep_run(const pt_sweep *sweep, const pt_probe *probe, const pt_progress *progress,
                  pt_error *error);

static inline bool pt_arm_counts(const pt_arm *arm) {
    return arm->rejection[0] == '\0';
}
