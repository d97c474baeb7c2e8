// The folder of packed models: where one's file is, and room for it.
#pragma once

#include "base/cache_folder.h"

#define PT_PACKED_SUFFIX ".packed"

// One path a model file, so that packing it again replaces what is stale.
bool pt_weight_cache_path(const char *folder, const char *model_path, pt_path *path,
                          pt_error *error);

static inline pt_cache_folder pt_weight_cache(const char *folder) {
    return (pt_cache_folder){folder, PT_PACKED_SUFFIX, .total = 8ULL << 30, .files = SIZE_MAX,
                             .reserve = 1ULL << 30};
}
