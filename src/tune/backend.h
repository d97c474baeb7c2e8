// Where a setup's model runs. The flags come first, then the model's backend setting, the overall
// one, the measured winner and the native engine.
#pragma once

#include "engine/engine.h"
#include "tune/setup.h"

// Fills the setup's `wanted` and `origin`. It runs nothing.
bool pt_backend_choose(pt_setup *setup, pt_error *error);

// Finds the build and device that the setup wants, if any, and puts them in its config.
bool pt_backend_settle(pt_setup *setup, const pt_progress *progress, pt_error *error);

// Settles, and gives an engine that has read no weights. If the setup is open to it, a model that
// the native engine lacks gets llama.cpp on the CPU.
pt_engine *pt_backend_prepare(pt_setup *setup, const pt_progress *progress, pt_error *error);

// The setup's model on `build`, or on the native engine for NULL.
pt_engine *pt_backend_prepare_on(const pt_setup *setup, const pt_llamacpp_build *build,
                                 pt_error *error);

// Gives a model that the native engine lacks, as `error` says, to llama.cpp on the CPU: to the
// build called `engine`, or to the first that works if that is empty.
pt_engine *pt_backend_hand_over(pt_setup *setup, const char *engine, const pt_progress *progress,
                                pt_error *error);

// Whether the backend setting runs the setup's model elsewhere than on `winner`.
bool pt_backend_is_overruled(const pt_setup *setup, const pt_backend *winner, bool *overruled,
                             pt_error *error);

// Stores the backend setting of `model`, or the overall one for NULL, once its build and device are
// found. A device is pinned with that build and a number of layers, which `choice` then shows.
bool pt_backend_set(const pt_folders *folders, const pt_model_file *model,
                    pt_backend_choice *choice, const pt_progress *progress, pt_error *error);

// "Auto", "the CPU", or as pt_backend_describe says it.
pt_backend_text pt_backend_choice_describe(const pt_backend_choice *choice);

// An object of "builds", "rpc_workers", "setting" and "model_setting", which docs/backends.md
// describes. `model` may be NULL.
json_t *pt_backend_report(const pt_folders *folders, const pt_model_file *model,
                          const pt_progress *progress, pt_error *error);
