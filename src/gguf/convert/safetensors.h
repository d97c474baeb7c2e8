// The language model's weights in a Hugging Face folder, in one safetensors file or several.
#pragma once

#include "gguf/convert/folder.h"
#include "gguf/tensor_type.h"

typedef struct pt_checkpoint pt_checkpoint;

typedef struct pt_checkpoint_tensor {
    pt_tensor_type type;
    const uint8_t *data;
    const pt_mapping *file;
} pt_checkpoint_tensor;

pt_checkpoint *pt_checkpoint_open(const char *folder, pt_error *error);
void pt_checkpoint_close(pt_checkpoint *checkpoint);

bool pt_checkpoint_has(const pt_checkpoint *checkpoint, const char *name);

// Finds a tensor, which must have this shape, and crosses it off. One row means one dimension.
bool pt_checkpoint_take(pt_checkpoint *checkpoint, const char *name, size_t row_length, size_t rows,
                        pt_checkpoint_tensor *tensor, pt_error *error);

// Crosses off a tensor, if it is there.
void pt_checkpoint_drop(pt_checkpoint *checkpoint, const char *name);

// Fails if weights are left over, since a model without them would compute something else.
bool pt_checkpoint_check_all_taken(const pt_checkpoint *checkpoint, pt_error *error);
