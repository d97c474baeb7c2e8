// The settings that a model runs with: the tuned ones or else the default, then the user's.
#pragma once

#include "device/device.h"
#include "engine/llamacpp/builds.h"
#include "store/backends.h"
#include "store/folders.h"
#include "tune/fit.h"

// Zeros override nothing.
typedef struct pt_overrides {
    bool untuned; // Start from the default even if there are tuned settings or a backend setting.
    bool has_tier;
    pt_tier tier;
    bool has_kv_type;
    pt_kv_type kv_type;
    size_t threads;
    size_t context;
    size_t batch;
    pt_backend_choice backend;
    pt_rpc_workers workers;
    bool has_flash_attention;
    bool flash_attention;
    bool needs_logits; // Of every position and token, as perplexity does.
} pt_overrides;

// Who chose the backend.
typedef enum pt_origin { PT_ORIGIN_AUTO, PT_ORIGIN_SETTING, PT_ORIGIN_FLAGS } pt_origin;

// A plain value, with nothing to free.
typedef struct pt_setup {
    pt_model_file model;
    pt_folders folders;
    pt_device device;
    bool auto_context;   // The context follows the free memory.
    pt_config config;    // The native engine's, until the backend is settled.
    bool tuned;          // The config started from stored settings.
    double tuned_rate;   // The winner's decode speed, if it was this file on this device; else 0.
    pt_error set_aside;  // Why stored settings were not used; otherwise an empty message.
    const char *changed; // What makes the stored settings stale, such as "program"; or NULL.
    bool cores_taken;    // The tuned cores are not allowed now, so the config has the next best.

    pt_overrides overrides;
    pt_fit_leeway leeway; // Of the last opening.
    pt_config on_cpu;     // The native engine's config, before the overrides.
    bool on_cpu_is_tuned;
    pt_config measured; // The tuned winner if that is on llama.cpp; otherwise zeros.
    char measured_version[sizeof((pt_llamacpp_build *)0)->version];
    pt_backend wanted; // It may still use the words of a pt_backend_choice.
    pt_origin origin;
    bool native_lacks;       // The model went to llama.cpp by itself.
    pt_llamacpp_build build; // These two go with the config's backend.
    pt_rpc_workers workers;
} pt_setup;

// It runs nothing, so the backend is not settled yet; see backend.h.
bool pt_setup_choose(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                     pt_error *error);

// Gives the setup the config for the place of `backend`, with its layers: as measured there, or
// else the default, and then the overrides.
void pt_setup_move(pt_setup *setup, const pt_backend *backend);
