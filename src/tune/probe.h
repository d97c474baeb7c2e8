// What the search may ask about a config. Tests answer for a simulated device.
#pragma once

#include "engine/engine.h"

typedef struct pt_check {
    double divergence; // Of its answers from the reference's; see pt_divergence.
    bool cores_refused;
} pt_check;

typedef struct pt_probe {
    // The first config that is checked is the reference.
    bool (*check)(void *context, const pt_config *config, const pt_progress *progress,
                  pt_check *check, pt_error *error);
    bool (*measure)(void *context, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_trial_times *times, pt_error *error);
    void *context;
    size_t longest_text; // In tokens.
    // NULL, or called before a config is measured. It is `fresh` if its weights had to be loaded.
    bool (*start)(void *context, const pt_config *config, const pt_progress *progress, bool *fresh,
                  pt_error *error);
} pt_probe;
