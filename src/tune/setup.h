// The settings that a model runs with: the tuned ones or else the default, then the user's.
#pragma once

#include "device/device.h"
#include "engine/config.h"
#include "store/folders.h"
#include "store/model.h"

// Zeros override nothing.
typedef struct pt_overrides {
    bool untuned; // Start from the default even if there are tuned settings.
    bool has_tier;
    pt_tier tier;
    bool has_kv_type;
    pt_kv_type kv_type;
    size_t threads;
    size_t context;
    size_t batch;
} pt_overrides;

typedef struct pt_setup {
    pt_model_file model;
    pt_folders folders;
    pt_device device;
    pt_config config;
    bool auto_context;   // The context follows the free memory.
    bool tuned;          // The config started from stored settings.
    pt_error set_aside;  // Why stored settings were not used; otherwise an empty message.
    const char *changed; // What makes the stored settings stale, such as "program"; or NULL.
    bool cores_taken;    // The tuned cores are not allowed now, so the config has the next best.
} pt_setup;

bool pt_setup_choose(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                     pt_error *error);
