// Taking one sample that can be trusted: warm, on the cores that the tune began with, with enough
// battery, and of what the goal ranks by.
#pragma once

#include <math.h>

#include "tune/plan.h"
#include "tune/probe.h"
#include "tune/surroundings.h"

typedef enum pt_goal { PT_GOAL_SPEED, PT_GOAL_BATTERY, PT_GOAL_STEADY } pt_goal;

// "speed", "battery" or "steady".
const char *pt_goal_name(pt_goal goal);

enum { PT_BATTERY_FLOOR = 20 }; // Percent.

struct pt_race;
struct pt_arm;

// Told each time that an arm has another sample, or is rejected.
typedef struct pt_watcher {
    void (*landed)(void *context, const struct pt_race *race, const struct pt_arm *arm); // Or NULL.
    void *context;
} pt_watcher;

typedef struct pt_rig {
    const pt_surroundings *surroundings;
    const pt_probe *probe;
    pt_goal goal;
    pt_watcher watcher;
    // If not 0, a sample fails when it takes longer than this, and far longer than the quickest.
    double patience_seconds;
    double quickest_seconds;
    pt_conditions before;
    pt_conditions after; // The latest.
    size_t trials;       // The discarded ones too.
    size_t discarded;
    double cooling_seconds;
    bool stayed_hot; // The time for cooling ran out.
    bool halted;     // A failure was the device's, so no other config would do better.
} pt_rig;

// Refuses a low battery, and a goal that cannot be measured now. The caller then sets the probe.
bool pt_rig_start(pt_rig *rig, const pt_surroundings *surroundings, pt_goal goal, pt_error *error);

double pt_rig_now(const pt_rig *rig);

// Waits while the device is hot, until all such waits add up to `most_seconds`.
bool pt_rig_cool(pt_rig *rig, double most_seconds, const pt_progress *progress, pt_error *error);

typedef struct pt_sample {
    double rate;   // Tokens a second.
    double merit;  // What the goal ranks by; more is better.
    double p95_ms; // Of a decoded token, for PT_GOAL_STEADY; otherwise 0.
} pt_sample;

// Times each phase that `trial` has tokens for, at its depth.
bool pt_rig_sample(pt_rig *rig, const pt_config *config, const pt_trial *trial,
                   const pt_progress *progress, pt_sample samples[PT_PHASE_COUNT], pt_error *error);

// How a config holds up when it runs without a break. What was not measured is NAN.
typedef struct pt_endurance {
    double seconds;
    double rate;  // Tokens a second, in the last quarter of the trials,
    double ratio; // and over those of the first.
    double watts;
    double celsius_before, celsius_after;
} pt_endurance;

#define PT_NO_ENDURANCE ((pt_endurance){NAN, NAN, NAN, NAN, NAN, NAN})

// Repeats a trial of one phase for `seconds`, or PT_MAX_SAMPLES times if that is sooner.
bool pt_rig_sustain(pt_rig *rig, const pt_config *config, const pt_trial *trial, double seconds,
                    const pt_progress *progress, pt_endurance *endurance, pt_error *error);
