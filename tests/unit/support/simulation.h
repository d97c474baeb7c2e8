// A phone whose true speeds are known, with a clock, a battery and heat, for the tuner to measure.
#pragma once

#include "base/random.h"
#include "tune/findings.h"

typedef struct simulation simulation;

struct simulation {
    pt_plan plan;
    // Tokens a second on a cool phone. NULL gives 200 and 20, and a thirtieth of that for the
    // portable kernels.
    double (*speed)(const simulation *phone, const pt_config *config, pt_phase phase, bool deep);
    const void *truth; // For `speed`.
    double tier_divergence[PT_TIER_COUNT];
    double q8_divergence;
    unsigned failing_tiers; // A bit for each that cannot be configured.
    double noise;           // The deviation of each timing's logarithm.
    double trial_noise;     // The same, but drawn once for both phases of a trial.
    double outliers;        // The share of trials that take 1.5 to 3 times as long.
    double drift;           // Each trial is slower than the last by this share.
    size_t throttle_at; // From this trial on, the phone loses up to 30% and wavers; 0 for never.
    size_t stuttering_threads; // Decode on this many has one token in eight thrice as slow.
    double watts_a_thread[PT_PHASE_COUNT];
    double cooling; // Degrees lost in each second of rest.
    pt_conditions conditions;
    void (*on_trial)(simulation *phone); // Before each, and `on_pause` during each rest; or NULL.
    void (*on_pause)(simulation *phone);
    size_t cancel_at; // The trial that is cancelled; 0 for none.
    pt_random random;

    double seconds;
    double rested_seconds;
    double busy_seconds; // On `config`, without a break.
    size_t trials;
    double slowdown; // Of this trial.
    double watts;
    pt_config config;
    pt_probe probe;
    pt_surroundings surroundings;
};

// The phone of phone.h, with no noise and no sensors.
simulation quiet_phone(void);

// The search must be freed, whether or not it finishes.
bool try_search(simulation *phone, pt_effort effort, pt_goal goal, pt_search *search,
                pt_error *error);

// Fails the test unless the search finishes.
pt_search search_for(simulation *phone, pt_effort effort, pt_goal goal);
