// Rotary position embedding: pairs of a head's values turn by angles that grow with the position.
#pragma once

#include "gguf/model_plan.h"
#include "gguf/reader.h"

enum { PT_MAX_ROPE_PAIRS = 128 };

typedef struct pt_rope {
    size_t pairs;
    bool neighbours; // A pair is two neighbours, not one value from each half.
    float magnitude;
    float frequencies[PT_MAX_ROPE_PAIRS];
} pt_rope;

// `size` values of a head turn. `divisors`, unless NULL, slow each pair down.
bool pt_rope_read(pt_rope *rope, const pt_gguf *file, const pt_family_plan *family, size_t size,
                  const float *divisors, pt_error *error);

// Writes the cosines of a position's angles, then their sines.
void pt_rope_turns(const pt_rope *rope, size_t position, float *turns);
void pt_rope_apply(const pt_rope *rope, const float *restrict turns, float *restrict head);
