// A model's matrices, packed: mapped from the cache when it has them, and made when it does not.
#pragma once

#include "base/pages.h"
#include "engine/native/model.h"
#include "engine/native/pool.h"

typedef struct pt_weights {
    uint64_t key;      // Changes with the model file and with the layout.
    pt_mapping cached; // One of these two holds the data.
    pt_pages in_memory;
} pt_weights;

// Points the model's matrices at their data. `cache_folder` may be NULL.
bool pt_weights_load(pt_weights *weights, pt_model *model, const pt_gguf *file,
                     const char *cache_folder, pt_pool *pool, const pt_progress *progress,
                     pt_error *error);
void pt_weights_free(pt_weights *weights);
