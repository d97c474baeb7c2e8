// How GGUF files are named: "Llama-3.2-1B-Instruct-Q4_K_M.gguf" is a model, its quantization and
// the suffix. Letter case never matters.
#pragma once

#include "base/span.h"

bool pt_has_gguf_suffix(pt_span name);
pt_span pt_without_gguf_suffix(pt_span name);

typedef struct pt_model_name {
    pt_span model;
    pt_span quantization; // Empty if the name does not end in one.
} pt_model_name;

// The suffix may be missing, and the two parts may also be joined by ':', '.', '_' or a space.
pt_model_name pt_model_name_split(pt_span name);

// Whether `name` is the model that is wanted, in the quantization that is wanted if there is one.
bool pt_model_name_matches(pt_span name, pt_span wanted);
