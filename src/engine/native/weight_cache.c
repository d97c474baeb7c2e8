#include "engine/native/weight_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

bool pt_weight_cache_path(const char *folder, const char *model_path, pt_path *path,
                          pt_error *error) {
    pt_path real;
    if (!realpath(model_path, real.text))
        return PT_FAIL_ERRNO(error, "cannot resolve %s", model_path);
    uint64_t hash = XXH3_64bits(real.text, strlen(real.text));
    return pt_path_format(path, error, "%s/%016" PRIx64 PT_PACKED_SUFFIX, folder, hash);
}
