// Stand-in models, written on first use and kept in a folder.
#pragma once

#include "base/file.h"
#include "base/progress.h"

#define PT_DEFAULT_STAND_IN "shape:llama-3.2-1b:Q4_0"

// Whether a MODEL argument starts with "shape:", in any letter case.
bool pt_is_stand_in(const char *model);

// Gives the path of the GGUF file for "shape:NAME:QUANT" or "shape:NAME" (which is Q4_0) in
// `folder`, after creating the folder and the file if they are missing.
bool pt_stand_in_path(const char *spec, const char *folder, const pt_progress *progress,
                      pt_path *path, pt_error *error);
