// A stand-in has a real model's shape and tensor types, so it times like that model, but its
// weights are seeded random numbers and its vocabulary is made up.
#pragma once

#include "gguf/model_writer.h"

typedef struct pt_stand_in_shape {
    pt_model_plan model;
    const char *pre_tokenizer;
    bool add_bos;
} pt_stand_in_shape;

// The name's letter case does not matter.
const pt_stand_in_shape *pt_stand_in_find(pt_span name, pt_error *error);

// The same arguments always give the same bytes. The vocabulary must have at least 259 tokens.
bool pt_stand_in_write(const pt_stand_in_shape *shape, const pt_type_mix *mix, const char *path,
                       const pt_progress *progress, pt_error *error);
