// A model's matrices, packed: mapped from the cache when it has them, and made when it does not.
#pragma once

#include "base/pages.h"
#include "engine/native/model.h"
#include "engine/native/pool.h"

typedef struct pt_weights {
    uint64_t checksum;
    pt_mapping cached; // One of these two holds the data.
    pt_pages in_memory;
    bool packed_now;
} pt_weights;

// The size of the packed matrices. Call it before they are loaded.
size_t pt_weights_bytes(pt_model *model);

typedef struct pt_weights_room {
    const char *cache_folder; // May be NULL.
    bool in_memory;           // They may be packed there if the folder cannot take them.
} pt_weights_room;

// Points the model's matrices at their data. After a failure nothing is held.
bool pt_weights_load(pt_weights *weights, pt_model *model, const pt_gguf *file,
                     pt_weights_room room, pt_pool *pool, const pt_progress *progress,
                     pt_error *error);
void pt_weights_free(pt_weights *weights);

static inline bool pt_weights_are_loaded(const pt_weights *weights) {
    return weights->cached.data || weights->in_memory.data;
}

// A hash of the file's keys, its vectors and the packed matrices, wherever the file is.
uint64_t pt_weights_identity(const pt_weights *weights, const pt_gguf *file);
