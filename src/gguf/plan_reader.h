// A GGUF file's keys, read as a plan.
#pragma once

#include "gguf/model_plan.h"
#include "gguf/reader.h"

enum { PT_MAX_HEAD_SIZE = 512, PT_MAX_LAYER_INPUT = 1024 };

// Leaves out the name and RoPE's settings. A model that is sound, but that no plan describes, fails
// with PT_CAUSE_UNSUPPORTED.
bool pt_plan_read(pt_model_plan *plan, const pt_gguf *file, pt_error *error);

// Whether the tensor is in a layer after the model's own, which only drafts further tokens.
bool pt_is_in_drafting_layer(const pt_gguf *file, const pt_tensor *tensor);
