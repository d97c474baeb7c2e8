#include "store/model.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "engine/common.h"
#include "gguf/model_writer.h"
#include "gguf/reader.h"
#include "gguf/type_mix.h"
#include "store/folders.h"
#include "store/library/library.h"
#include "store/library/model_name.h"
#include "store/stand_in.h"

// Reading all of a model would add seconds to every start on a phone. Models that differ in
// their weights differ throughout, and those that differ in their settings do so at the start.
static void identify(pt_model_file *model, const pt_mapping *file) {
    enum { HEAD = 1 << 16, SAMPLES = 32, SAMPLE = 1 << 12 };
    uint64_t hashes[1 + SAMPLES] = {XXH3_64bits(file->data, pt_min(file->size, HEAD))};
    size_t length = pt_min(file->size, SAMPLE);
    for (size_t i = 1; i <= SAMPLES; i++)
        hashes[i] = XXH3_64bits(file->data + (file->size - length) * i / SAMPLES, length);
    XXH128_hash_t hash = XXH3_128bits_withSeed(hashes, sizeof hashes, file->size);
    snprintf(model->identity, sizeof model->identity, "%016" PRIx64 "%016" PRIx64, hash.high64,
             hash.low64);
}

// What is not in the library and reads like a path is left to fail as one.
static bool locate_file(pt_path *path, const char *name, pt_error *error) {
    struct stat status;
    bool exists = stat(name, &status) == 0;
    if (!strchr(name, '/') && (!exists || S_ISDIR(status.st_mode))) {
        pt_library_entry entry;
        if (pt_library_find(&entry, name, error))
            return pt_path_format(path, error, "%s", entry.path.text);
        if (error->cause != PT_CAUSE_NOT_FOUND || !(exists || pt_has_gguf_suffix(pt_span_of(name))))
            return false;
    }
    return pt_path_format(path, error, "%s", name);
}

static bool locate(pt_path *path, const char *name, const pt_progress *progress, pt_error *error) {
    if (!pt_is_stand_in(name))
        return locate_file(path, name, error);
    pt_folders folders;
    return pt_folders_find(&folders, error) &&
           pt_stand_in_path(name, folders.stand_ins.text, progress, path, error);
}

bool pt_model_file_find(pt_model_file *model, const char *name, const pt_progress *progress,
                        pt_error *error) {
    *model = (pt_model_file){.name = name};
    if (!locate(&model->path, name, progress, error))
        return false;
    pt_gguf *file = pt_gguf_open_any_type(model->path.text, error);
    if (!file)
        return false;
    identify(model, pt_gguf_mapping(file));
    model->size = pt_gguf_mapping(file)->size;
    pt_engine_info info = {0};
    pt_describe_tensors(file, 1, &info);
    model->decode_bytes = info.decode_bytes;
    uint32_t file_type;
    if (pt_gguf_get_u32(file, "general.file_type", PT_REQUIRED, &file_type, &(pt_error){0}))
        model->quantization = pt_type_mix_label(file_type);
    // The file says so itself, since a stand-in can be copied and named by its path.
    bool read = pt_gguf_get_bool(file, PT_STAND_IN_KEY, PT_OPTIONAL, &model->stand_in, error);
    pt_gguf_close(file);
    return read;
}
