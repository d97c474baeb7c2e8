// A model from its file: every tensor is found, checked against the plan, and given its place.
#pragma once

#include "engine/native/model.h"

// `file` must outlive the model. Free it even after a failure.
bool pt_model_read(pt_model *model, const pt_gguf *file, pt_error *error);

// Always false.
bool pt_model_refuse_numbers(const pt_gguf *file, const pt_tensor *tensor, pt_error *error);
