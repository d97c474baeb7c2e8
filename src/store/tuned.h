// The winners of tuning. Each is added to those before it, and the newest is in force.
#pragma once

#include "engine/config.h"
#include "store/database.h"

typedef struct pt_tuned_key {
    const char *device;
    const char *model;
} pt_tuned_key;

// The context is not stored, since it is the user's choice.
bool pt_tuned_save(const pt_database *database, pt_tuned_key key, const pt_config *config,
                   pt_error *error);

// Finding nothing is a success, with *found false.
bool pt_tuned_load(const pt_database *database, pt_tuned_key key, pt_config *config, bool *found,
                   pt_error *error);
