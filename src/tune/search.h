// Finding the best config, in stages that each start from the survivors of the one before.
#pragma once

#include "tune/race.h"

typedef enum pt_effort { PT_EFFORT_QUICK, PT_EFFORT_NORMAL, PT_EFFORT_FULL } pt_effort;

// The most that a tune waits for the device to cool, in all.
double pt_effort_cooling_seconds(pt_effort effort);

typedef enum pt_stage_id {
    PT_STAGE_KERNELS,
    PT_STAGE_CORES,
    PT_STAGE_DEPTH,        // Cache types and batch sizes, with text in the cache.
    PT_STAGE_CONFIRMATION, // Its first arm is the pick, and its second the default if that differs.
    PT_STAGE_COUNT,
} pt_stage_id;

typedef enum pt_search_outcome {
    PT_OUTCOME_UNFINISHED,
    PT_OUTCOME_DEFAULT,          // Nothing beat the default, and it stays.
    PT_OUTCOME_TIE,              // The pick is as good as the default, and cheaper.
    PT_OUTCOME_BETTER,           // The pick beat the default again.
    PT_OUTCOME_DEFAULT_REJECTED, // The pick stands, since the default failed.
} pt_search_outcome;

typedef struct pt_search {
    pt_plan plan;
    pt_effort effort;
    pt_rig rig;
    pt_race races[PT_STAGE_COUNT];
    pt_search_outcome outcome;
    pt_config winner;
    pt_gain gain; // Of the pick over the default, in the confirmation.
    double doubt; // The largest error between the pick's rivals and the leader.
} pt_search;

// Needs the plan, the effort and a started rig, with the rest zero. After a failure the races hold
// what was measured.
bool pt_search_run(pt_search *search, const pt_progress *progress, pt_error *error);
void pt_search_free(pt_search *search);

// Whether a gain is too small, or too uncertain, to count.
bool pt_gain_is_flat(pt_gain gain);

// Whether noise hid differences of a few percent until the time ran out.
bool pt_search_was_noisy(const pt_search *search);
