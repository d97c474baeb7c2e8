// The whole job: detect, plan, measure, score and apply.
#pragma once

#include "tune/search.h"
#include "tune/setup.h"

typedef struct pt_tuning {
    const char *model;
    pt_effort effort;
    bool apply; // Store the winner. Nothing is stored unless the search finishes.
} pt_tuning;

// Fills `setup` with the device and the model. The caller frees the verdict with free().
pt_verdict *pt_tune(const pt_tuning *tuning, const pt_progress *progress, pt_setup *setup,
                    pt_error *error);
