// A file's label, such as Q4_K_M, stands for a mix of tensor types.
#pragma once

#include "gguf/tensor_plan.h"

typedef struct pt_type_mix {
    const char *name;
    uint32_t file_type;  // The value of general.file_type.
    pt_tensor_type type; // Of most matrices.
} pt_type_mix;

// The name's letter case does not matter.
const pt_type_mix *pt_type_mix_find(pt_span name, pt_error *error);

// The label for a value of general.file_type; NULL if it is none that we read.
const char *pt_type_mix_label(uint32_t file_type);

// The type that llama-quantize, without an importance matrix, gives a tensor.
pt_tensor_type pt_type_mix_choose(const pt_type_mix *mix, const pt_model_plan *model,
                                  const pt_tensor_plan *tensor);

// The size of all the model's tensors.
bool pt_type_mix_bytes(const pt_type_mix *mix, const pt_model_plan *model, uint64_t *bytes,
                       pt_error *error);
