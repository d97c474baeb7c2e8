#include "store/model.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "store/folders.h"
#include "store/stand_in.h"

// Reading all of a model would add seconds to every start on a phone. Models that differ in
// their weights differ throughout, and those that differ in their settings do so at the start.
static bool identify(pt_model_file *model, pt_error *error) {
    enum { HEAD = 1 << 16, SAMPLES = 32, SAMPLE = 1 << 12 };
    pt_mapping file;
    if (!pt_map_file(&file, model->path.text, error))
        return false;
    uint64_t hashes[1 + SAMPLES] = {XXH3_64bits(file.data, pt_min(file.size, HEAD))};
    size_t length = pt_min(file.size, SAMPLE);
    for (size_t i = 1; i <= SAMPLES && file.data; i++)
        hashes[i] = XXH3_64bits(file.data + (file.size - length) * i / SAMPLES, length);
    XXH128_hash_t hash = XXH3_128bits_withSeed(hashes, sizeof hashes, file.size);
    snprintf(model->identity, sizeof model->identity, "%016" PRIx64 "%016" PRIx64, hash.high64,
             hash.low64);
    pt_unmap_file(&file);
    return true;
}

bool pt_model_file_find(pt_model_file *model, const char *name, const pt_progress *progress,
                        pt_error *error) {
    *model = (pt_model_file){.name = name, .stand_in = pt_is_stand_in(name)};
    if (!model->stand_in)
        return pt_path_format(&model->path, error, "%s", name) && identify(model, error);
    pt_folders folders;
    return pt_folders_find(&folders, error) &&
           pt_stand_in_path(name, folders.stand_ins.text, progress, &model->path, error) &&
           identify(model, error);
}
