// The whole job: detect, plan, measure, score and apply.
#pragma once

#include "store/results.h"
#include "tune/findings.h"
#include "tune/setup.h"

typedef struct pt_tuning {
    const char *model;
    pt_effort effort;
    pt_goal goal;
    bool apply; // Store the winner, if the search finishes. Its samples are stored in any case.
    const pt_surroundings *surroundings;
    // What competes with the native engine: a build's name, PT_CHOICE_NATIVE for none, or empty for
    // all.
    char engine[PT_MAX_NAME];
    pt_rpc_workers workers; // Empty for the stored ones.
    // NULL, or called each time that an arm has another sample or is rejected. `arm` is as in the
    // result, with an "id" that stays the same, and lasts for the call.
    void (*on_arm)(void *context, const json_t *arm);
    void *context;
} pt_tuning;

typedef struct pt_verdict {
    pt_setup setup;
    pt_search search;   // Of the native engine; it has no arms if that lacks the model.
    pt_contest contest; // It has no races without llama.cpp.
    pt_findings findings;
    bool overruled; // A backend setting keeps the model from the winner's backend.
    pt_tuned tuned; // What applying stores.
    json_t *result;
    pt_result_entry entry;
} pt_verdict;

pt_verdict *pt_tune(const pt_tuning *tuning, const pt_progress *progress, pt_error *error);
void pt_verdict_free(pt_verdict *verdict);

// Stores the winner, as the tuning's `apply` does, at any later time.
bool pt_verdict_apply(const pt_verdict *verdict, const pt_database *database, pt_error *error);
