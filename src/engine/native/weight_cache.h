// The folder of packed models: where one's file is, and room for it.
#pragma once

#include "base/file.h"

// One path a model file, so that packing it again replaces what is stale.
bool pt_weight_cache_path(const char *folder, const char *model_path, pt_path *path,
                          pt_error *error);

// Marks the file as the last to be evicted, and removes abandoned drafts.
void pt_weight_cache_note_use(const char *folder, const char *path);

typedef struct pt_cache_limits {
    uint64_t total;   // Of all packed files, unless the new one alone is larger.
    uint64_t reserve; // What must stay free on the disk.
} pt_cache_limits;

#define PT_CACHE_LIMITS ((pt_cache_limits){.total = 8ULL << 30, .reserve = 1ULL << 30})

// Evicts the files used longest ago, and abandoned drafts. False when `size` bytes cannot fit, and
// then no other model's file is lost for nothing.
bool pt_weight_cache_make_room(const char *folder, uint64_t size, pt_cache_limits limits);
