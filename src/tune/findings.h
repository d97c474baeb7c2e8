// What a finished search shows besides its winner.
#pragma once

#include "tune/contest.h"

typedef struct pt_speeds {
    double prefill; // Tokens a second.
    double decode;
} pt_speeds;

static inline pt_speeds pt_speeds_over(pt_speeds speeds, pt_speeds base) {
    return (pt_speeds){speeds.prefill / base.prefill, speeds.decode / base.decode};
}

typedef enum pt_lever {
    PT_LEVER_KERNELS,
    PT_LEVER_PREFILL_CORES,
    PT_LEVER_DECODE_CORES,
    PT_LEVER_CACHE,
    PT_LEVER_BATCH,
    PT_LEVER_COUNT,
} pt_lever;

typedef struct pt_setting_name {
    char text[80];
} pt_setting_name;

const char *pt_lever_name(pt_lever lever);

// "dotprod", "4 on 4-7", "f16" or "512".
pt_setting_name pt_lever_setting(pt_lever lever, const pt_config *config);

// What moving one lever away from the winner's setting does to the score.
typedef struct pt_effect {
    pt_lever lever;
    pt_config config;
    pt_gain gain;
} pt_effect;

typedef struct pt_findings {
    pt_search_outcome outcome;
    size_t depth; // Of the last race, which the next three are from.
    const pt_arm *winner;
    pt_speeds speeds;
    pt_speeds default_speeds; // Zeros if the default was rejected.
    pt_speeds generic_speeds; // The portable kernels', carried over from the first stage.
    bool unsafe;              // A spread in the last race is over PT_MAX_SPREAD.
    double drift;             // The device's change of speed in a trial; -0.03 is 3% slower.
    bool drifted;             // It is beyond noise, and adds up to 5% or more.
    pt_effect effects[PT_LEVER_COUNT * PT_MAX_TEAMS]; // By lever, and best first within one.
    size_t effect_count;
} pt_findings;

void pt_findings_draw(pt_findings *findings, const pt_search *search);

// Goes on to the contest, whose baseline was the winner so far. With no search, the findings start
// as zeros.
void pt_findings_extend(pt_findings *findings, const pt_contest *contest);

// The winner, with the core sets to fall back on.
pt_tuned pt_findings_to_store(const pt_findings *findings, const pt_config *winner);
