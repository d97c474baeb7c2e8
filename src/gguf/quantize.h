#pragma once

#include "gguf/tensor_type.h"

// Encodes finite values as F32, F16, BF16, Q8_0 or Q4_0, with the same bytes as llama.cpp.
// `data` needs no alignment; `count` is a multiple of the type's block.
void pt_type_from_floats(pt_tensor_type type, const float *values, size_t count, uint8_t *data);
