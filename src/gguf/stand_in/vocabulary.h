#pragma once

#include "gguf/stand_in/stand_in.h"

// Makes up a byte-level BPE vocabulary of the shape's size. Free it even after a failure.
bool pt_stand_in_vocabulary(const pt_stand_in_shape *shape, pt_vocabulary_plan *vocabulary,
                            pt_error *error);
