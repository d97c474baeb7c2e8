#pragma once

#include "gguf/convert/folder.h"
#include "gguf/model_plan.h"

// Finds what GGUF calls the steps that tokenizer.json takes before merging, and sets the
// vocabulary's pre_tokenizer, add_space_prefix and composes_characters.
bool pt_recognise_pipeline(const json_t *tokenizer, pt_vocabulary_plan *vocabulary,
                           pt_error *error);
