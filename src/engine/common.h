// The rules that every engine follows, so that their results compare.
#pragma once

#include "engine/engine.h"
#include "gguf/reader.h"

// Checks a config's counts, fills in its defaults, and lowers what it could not use.
bool pt_config_settle(pt_config *config, size_t trained_context, pt_error *error);

// A trial's seeded tokens, to be freed. They have no items after a failure.
pt_tokens pt_trial_tokens(const pt_trial *trial, size_t vocabulary, pt_error *error);

// Adds up the counts of parameters, bytes and products. A token uses `expert_share` of the experts.
void pt_describe_tensors(const pt_gguf *file, double expert_share, pt_engine_info *info);

// Changes with `version`, and whenever the file is written or replaced.
uint64_t pt_model_file_key(const pt_gguf *file, uint64_t version);
