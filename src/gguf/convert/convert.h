#pragma once

#include "base/progress.h"
#include "gguf/tensor_type.h"

// Converts the Hugging Face folder of a model in one of our families to a GGUF file in F16, Q8_0 or
// Q4_0. It replaces a file at `path` only if that is a GGUF file too.
bool pt_convert(const char *folder, const char *path, pt_tensor_type type,
                const pt_progress *progress, pt_error *error);
