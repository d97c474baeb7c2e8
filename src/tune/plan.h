// What detection proposes: a first guess, and the settings that are worth measuring against it.
#pragma once

#include "device/device.h"
#include "store/tuned.h"

typedef enum pt_phase { PT_PREFILL, PT_DECODE, PT_PHASE_COUNT } pt_phase;

// The newest kernels, prefill on every core, decode without the little ones, and an f16 cache.
pt_config pt_default_config(const pt_device *device);

// The default config, moved to llama.cpp with flash attention.
pt_config pt_config_on(pt_config config, const pt_backend *backend);

// `threads` threads on the fewest of the fastest clusters that hold them.
pt_team pt_fastest_team(const pt_device *device, size_t threads);

// Fails with the reason when the config needs kernels or cores that are not to be had.
bool pt_config_runs_on(const pt_config *config, const pt_device *device, pt_error *error);

enum { PT_MAX_BATCHES = 4 };

typedef struct pt_plan {
    pt_config first_guess;
    pt_tier tiers[PT_TIER_COUNT]; // All that run here, portable first.
    size_t tier_count;
    pt_team teams[PT_MAX_TEAMS]; // The first guess's two among them.
    size_t team_count;
    size_t batches[PT_MAX_BATCHES]; // The first guess's, then smaller ones.
    size_t batch_count;
} pt_plan;

pt_plan pt_plan_for(const pt_device *device);

bool pt_team_equal(const pt_team *a, const pt_team *b);

// Whether two configs differ at most in their threads, batch and context.
bool pt_configs_compute_alike(const pt_config *a, const pt_config *b);

// Whether two configs run a phase in the same way.
bool pt_configs_agree_on(pt_phase phase, const pt_config *a, const pt_config *b);
