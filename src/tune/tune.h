// The whole job: detect, plan, measure, score and apply.
#pragma once

#include "tune/findings.h"
#include "tune/setup.h"

typedef struct pt_tuning {
    const char *model;
    pt_effort effort;
    pt_goal goal;
    bool apply; // Store the winner, if the search finishes. Its samples are stored in any case.
    const pt_surroundings *surroundings;
} pt_tuning;

typedef struct pt_verdict {
    pt_setup setup;
    pt_search search;
    pt_findings findings;
    json_t *result;
} pt_verdict;

pt_verdict *pt_tune(const pt_tuning *tuning, const pt_progress *progress, pt_error *error);
void pt_verdict_free(pt_verdict *verdict);
