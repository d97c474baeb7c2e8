#pragma once

#include "base/json.h"
#include "gguf/model_plan.h"

// Reads what kinds of layer the model has, and the settings that only its family has. The model's
// plain sizes must be known.
bool pt_read_layer_config(const json_t *config, pt_model_plan *model, pt_error *error);
