// The winners of tuning. Each is added to those before it, and the newest that is not undone is in
// force.
#pragma once

#include "base/json.h"
#include "engine/config.h"
#include "store/database.h"

enum { PT_MAX_TEAMS = 12 };

// The winner's team, then the others that were measured, best first.
typedef struct pt_ranking {
    pt_team teams[PT_MAX_TEAMS];
    size_t count;
} pt_ranking;

typedef struct pt_tuned_key {
    const char *device;
    const char *model;
    const char *path; // Finds the settings of a model that has changed since.
    const char *program;
} pt_tuned_key;

// The context is not stored, since it is the user's choice.
typedef struct pt_tuned {
    pt_tier tier;
    pt_kv_type kv_type;
    size_t batch;
    pt_ranking prefill;
    pt_ranking decode;
    // If llama.cpp won: its backend, cache type and teams. The above is then what to fall back on.
    pt_config llamacpp;
    char build_version[64];
    double decode_rate; // The winner's tokens a second; 0 when unknown.
} pt_tuned;

bool pt_tuned_save(const pt_database *database, const pt_tuned_key *key, const char *goal,
                   const pt_tuned *tuned, pt_error *error);

typedef struct pt_tuned_match {
    bool found;
    bool other_device;
    bool other_model;
    bool other_program;
} pt_tuned_match;

// Prefers the same model, then the same device. Finding nothing is a success.
bool pt_tuned_load(const pt_database *database, const pt_tuned_key *key, pt_tuned *tuned,
                   pt_tuned_match *match, pt_error *error);

// For these two, a NULL key stands for every model.

// Undoes the row that pt_tuned_load finds, or the newest. Fails when there is none.
bool pt_tuned_undo(const pt_database *database, const pt_tuned_key *key, pt_error *error);

// A list of the rows, oldest first, as objects of texts; docs/tuning.md names them.
json_t *pt_tuned_history(const pt_database *database, const pt_tuned_key *key, pt_error *error);
