// Measuring configs against each other in interleaved rounds, and dropping those that lose.
//
// Decode does not depend on prefill's cores or batch size, nor prefill on decode's cores. So the
// phases are timed apart, and a candidate is any pairing of two arms that compute alike.
// A few arms then stand for many candidates.
#pragma once

#include "tune/rig.h"
#include "tune/samples.h"

// In nats. Right kernels have measured up to 0.014, and unrelated answers over 0.5.
#define PT_MAX_DIVERGENCE 0.05

typedef struct pt_timing {
    size_t tokens; // In each trial; 0 if the arm is not entered for this phase.
    bool live;     // Entered, and not dropped.
    // Sample i of every arm is from round i.
    pt_samples rates;
    pt_samples merits;
    pt_samples p95_ms;
    pt_samples trials; // The rig's count at each sample.
} pt_timing;

typedef struct pt_arm {
    pt_config config;
    pt_check check;
    char rejection[256]; // Why its speed does not count; empty if it does.
    pt_timing phases[PT_PHASE_COUNT];
} pt_arm;

typedef struct pt_race {
    const char *stage;
    size_t depth;
    pt_arm *arms; // Freed with free().
    size_t arm_count;
    size_t rounds;
    double noise[PT_PHASE_COUNT]; // The deviation of a sample's logarithm.
} pt_race;

typedef struct pt_pairing {
    const pt_arm *arms[PT_PHASE_COUNT];
} pt_pairing;

// The logarithm of a ratio of scores, so that 0.03 is about 3%, and its standard error.
typedef struct pt_gain {
    double value;
    double error;
} pt_gain;

// decode^0.65 x prefill^0.35. Only ratios of scores mean anything.
double pt_score(double prefill, double decode);

// Halves a trial's prompt until it has at most `tokens`, and its depth until it has five times
// that; 0 sets no such limit. The trial then also fits a context of `longest_text`.
pt_trial pt_trial_fit(pt_trial trial, double tokens, size_t longest_text);

// Adds an arm for the phases that `trial` has tokens for.
bool pt_race_enter(pt_race *race, const pt_config *config, pt_trial trial, pt_error *error);

// The trial of one of the arm's phases.
pt_trial pt_arm_trial(const pt_race *race, const pt_arm *arm, pt_phase phase);

void pt_arm_reject(pt_arm *arm, const char *reason);

// Rejects it for `error`, and tells the watcher. False if the failure is not the arm's own.
bool pt_race_reject(const pt_race *race, pt_arm *arm, const pt_rig *rig, const pt_error *error);

// These two reject an arm that fails or answers wrongly, and go on with the rest. An arm that has a
// divergence or a rejection is not checked again.
bool pt_race_check(pt_race *race, pt_rig *rig, const pt_progress *progress, pt_error *error);

// A round forwards and a round backwards, so that a steady drift favours no arm. A phase with a
// single live arm is timed only for the first `least_rounds`.
bool pt_race_lap(pt_race *race, pt_rig *rig, size_t least_rounds, const pt_progress *progress,
                 pt_error *error);

size_t pt_race_live_count(const pt_race *race, pt_phase phase);

// Of `a` over `b`, from the rounds that both ran in.
pt_gain pt_race_gain(const pt_race *race, pt_pairing a, pt_pairing b);

// The best pairing of live arms. False when there is none.
bool pt_race_leader(const pt_race *race, pt_pairing *leader);

// The arms, live or dropped, that have samples of `config`. False when one is missing.
bool pt_race_find(const pt_race *race, const pt_config *config, pt_pairing *pairing);

// Drops each arm whose best pairing is behind the leader by `slack` plus so many `errors`. Returns
// the largest error among the gaps of those that remain.
double pt_race_drop_losers(pt_race *race, pt_pairing leader, double slack, double errors);

// Drops all but the best `most` arms of each phase.
void pt_race_trim(pt_race *race, pt_pairing leader, size_t most);

bool pt_arms_can_pair(const pt_arm *prefill, const pt_arm *decode);
pt_config pt_pairing_config(pt_pairing pairing);
