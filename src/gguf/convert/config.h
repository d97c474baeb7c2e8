#pragma once

#include "gguf/convert/folder.h"
#include "gguf/model_plan.h"

// Reads config.json, and refuses a model that would compute something else as a GGUF file.
bool pt_read_model_config(const json_t *config, pt_model_plan *model, pt_error *error);

// The part about the language model, where the model also sees or hears; else all of it.
const json_t *pt_text_config(const json_t *config);
