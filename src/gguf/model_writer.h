// Writes a planned model as a GGUF file, a row at a time.
#pragma once

#include "base/progress.h"
#include "gguf/type_mix.h"

// The key that is true in a stand-in's metadata.
#define PT_STAND_IN_KEY "palmtune.stand_in"

typedef struct pt_model_source {
    const pt_model_plan *model;
    const pt_vocabulary_plan *vocabulary;
    const pt_type_mix *mix;
    const pt_tensor_plan *tensors;
    size_t tensor_count;
    bool is_stand_in;
    // Gives one row in the tensor's type. Rows are asked for in order, tensor by tensor.
    bool (*fill_row)(void *context, const pt_tensor_plan *tensor, size_t row, uint8_t *data,
                     pt_error *error);
    void *context;
} pt_model_source;

bool pt_write_model(const pt_model_source *source, const char *path, const pt_progress *progress,
                    pt_error *error);
