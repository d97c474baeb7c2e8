// From a model's file to a loaded engine, with the settings that are best here.
#pragma once

#include "base/notes.h"
#include "tune/fit_setup.h"

// Fills `setup`, and notes each way in which it differs from what was tuned or asked for. A model
// that the native engine lacks goes to llama.cpp, and a backend that fails to load gives way to the
// CPU.
pt_engine *pt_open_model(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                         pt_fit_leeway leeway, const pt_notes *notes, const pt_progress *progress,
                         pt_error *error);

// Whether the setup's engine, which has been opened, runs on a device or on a build of llama.cpp
// that nobody asked for by name, so that the CPU may do better after it fails.
bool pt_setup_can_fall_back(const pt_setup *setup);

// Opens the setup's model again on the CPU, with its context if that fits, and notes `why`, which
// may be `error`. Close the engine that failed first.
pt_engine *pt_open_on_cpu(pt_setup *setup, const pt_error *why, const pt_notes *notes,
                          const pt_progress *progress, pt_error *error);
