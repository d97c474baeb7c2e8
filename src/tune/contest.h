// Racing the builds of llama.cpp and their devices against the engine that would run otherwise.
//
// Each sample starts a child and loads the model, so few are taken: every place runs once with the
// default settings, only the best have their levers moved, one at a time, and a final confirms.
#pragma once

#include "tune/search.h"

enum { PT_MAX_REFINED = 3, PT_MAX_CONTEST_RACES = 2 + 4 * PT_MAX_REFINED };

typedef struct pt_phase_winner {
    const pt_arm *arm; // In the final.
    pt_endurance endurance;
    double watts; // In that run, or else in the battery goal's samples; or NAN.
} pt_phase_winner;

typedef struct pt_contest {
    const pt_plan *plan;
    pt_effort effort;
    pt_rig *rig;
    pt_config baseline;  // It stays unless it is clearly beaten.
    double prefill_rate; // The baseline's, or 0 if that is unknown.
    pt_backend *places;  // A build and a device each; those on the CPU first.
    size_t place_count;
    size_t layers; // The model's.

    pt_race races[PT_MAX_CONTEST_RACES]; // The baseline is the first arm of the first and the last.
    size_t race_count;
    const pt_arm *winner; // In the final; NULL until that is over.
    pt_gain gain;         // Of the final's leader over the baseline.
    pt_phase_winner best[PT_PHASE_COUNT];
} pt_contest;

// Needs the first group of members, with the rest zero. After a failure the races hold what was
// measured.
bool pt_contest_run(pt_contest *contest, const pt_progress *progress, pt_error *error);
void pt_contest_free(pt_contest *contest);

// The last race.
const pt_race *pt_contest_final(const pt_contest *contest);

// Why no arm at one of the contest's places counts, in the final if it got there; or an empty text.
const char *pt_contest_rejection(const pt_contest *contest, const pt_backend *backend);
