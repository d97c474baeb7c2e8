// From a model's file to a loaded engine, with the settings that are best here.
#pragma once

#include "base/notes.h"
#include "tune/fit_setup.h"

// Fills `setup`, and notes each way in which it differs from what was tuned or asked for.
pt_engine *pt_open_model(pt_setup *setup, const pt_model_file *model, const pt_overrides *overrides,
                         pt_fit_leeway leeway, const pt_notes *notes, const pt_progress *progress,
                         pt_error *error);
