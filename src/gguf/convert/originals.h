// How a tensor in Transformers' layout differs from the same tensor in GGUF's.
#pragma once

#include "gguf/tensor_plan.h"

// Where a row is in the original.
size_t pt_original_row(const pt_model_plan *model, const pt_tensor_plan *tensor, size_t row);

// Turns one of the original's rows into GGUF's. The two must not overlap.
void pt_translate_row(const pt_model_plan *model, const pt_tensor_plan *tensor,
                      const float *original, float *row);
