// Rotary position embedding: pairs of a head's values turn by angles that grow with the position.
#pragma once

#include "gguf/plan_reader.h"

enum { PT_MAX_ROPE_PAIRS = PT_MAX_HEAD_SIZE / 2 };

typedef struct pt_rope {
    size_t pairs;
    bool neighbours; // A pair is two neighbours, not one value from each half.
    float magnitude;
    float frequencies[PT_MAX_ROPE_PAIRS];
} pt_rope;

typedef struct pt_ropes {
    pt_rope usual;
    pt_rope extended; // For all of a context that is longer than the original one.
    pt_rope window;
    uint32_t original_context;
    float sharpening; // Of queries, with each such context that they lie beyond.
} pt_ropes;

// The divisors, unless NULL, slow each pair down.
bool pt_ropes_read(pt_ropes *ropes, const pt_gguf *file, const pt_model_plan *plan,
                   const float *usual_divisors, const float *extended_divisors, pt_error *error);

// The one for layers without a window.
const pt_rope *pt_ropes_choose(const pt_ropes *ropes, size_t context);

// What a query at this position is multiplied by.
float pt_ropes_query_scale(const pt_ropes *ropes, size_t position);

// Writes the cosines of a position's angles, then their sines.
void pt_rope_turns(const pt_rope *rope, size_t position, float *turns);
void pt_rope_apply(const pt_rope *rope, const float *restrict turns, float *restrict head);
