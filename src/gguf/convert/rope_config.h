#pragma once

#include "base/json.h"
#include "gguf/tensor_plan.h"

// The model's sizes must be known.
bool pt_read_rope_config(const json_t *config, pt_model_plan *model, pt_error *error);

// The values of a tensor of long RoPE's short or long factors.
bool pt_read_rope_factors(const json_t *config, const pt_tensor_plan *tensor, float *factors,
                          pt_error *error);
