#include "store/library/hub_convert.h"

#include <libgen.h>

#include "base/numbers.h"
#include "gguf/convert/config.h"
#include "gguf/convert/convert.h"
#include "gguf/convert/tokenizer.h"
#include "gguf/type_mix.h"
#include "store/library/storage.h"

static const char config_name[] = "config.json";
static const char single_name[] = "model.safetensors";
static const char index_name[] = "model.safetensors.index.json";

typedef struct job {
    const pt_repository *repository;
    pt_staging *staging;
    const pt_progress *progress;
} job;

static pt_hub_file find_file(const pt_repository *repository, const char *name) {
    const char *folder = repository->source->path.text;
    pt_path path;
    return pt_path_format(&path, &(pt_error){0}, "%s%s%s", folder, *folder ? "/" : "", name)
               ? pt_repository_file(repository, path.text)
               : (pt_hub_file){0};
}

bool pt_repository_check_convertible(const pt_repository *repository, const char *quantization,
                                     pt_tensor_type *type, pt_error *error) {
    static const pt_tensor_type types[] = {PT_TYPE_Q8_0, PT_TYPE_Q4_0, PT_TYPE_F16};
    const char *folder = repository->source->path.text;
    if (!find_file(repository, config_name).path ||
        !(find_file(repository, single_name).path || find_file(repository, index_name).path))
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND,
                         "%s has no model as GGUF, nor %s with %s to convert",
                         *folder ? folder : "it", config_name, single_name);
    for (size_t i = 0; i < PT_COUNT(types); i++) {
        *type = types[i];
        if (strcmp(quantization, pt_type_name(*type)) == 0)
            return true;
    }
    return PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "it has only safetensors, which convert to Q8_0, Q4_0 or F16, but not to %s",
                     quantization);
}

// A file that the repository lacks must not be left from an earlier pull of another.
static bool fetch(const job *work, const char *name, pt_error *error) {
    pt_hub_file file = find_file(work->repository, name);
    pt_path path;
    if (!pt_path_format(&path, error, "%s/%s", work->staging->folder.text, name))
        return false;
    pt_path folder = path;
    if (file.path)
        return pt_make_folders(dirname(folder.text), error) &&
               pt_repository_download(work->repository, &file, path.text, NULL, work->progress,
                                      error);
    pt_download_forget(path.text);
    return true;
}

static bool refuse(const job *work, pt_error *error) {
    work->staging->spent = true;
    return PT_REFUSE(error, PT_CAUSE_REQUEST, "%s; look for a GGUF repository of this model",
                     error->message);
}

static bool fetch_tokenizer(const job *work, const json_t *config, size_t size, pt_error *error) {
    if (!find_file(work->repository, "tokenizer.json").path)
        return PT_FAIL(error, "it has no tokenizer.json") || refuse(work, error);
    if (!fetch(work, "tokenizer.json", error) || !fetch(work, "tokenizer_config.json", error) ||
        !fetch(work, "chat_template.jinja", error) ||
        !fetch(work, "additional_chat_templates/tool_use.jinja", error))
        return false;
    pt_folder_tokenizer tokenizer;
    bool read =
        pt_folder_tokenizer_read(&tokenizer, work->staging->folder.text, config, size, error);
    pt_folder_tokenizer_free(&tokenizer);
    return read || refuse(work, error);
}

static bool fetch_description(const job *work, pt_model_plan *model, pt_error *error) {
    if (!fetch(work, config_name, error))
        return false;
    json_t *config = pt_folder_read_json(work->staging->folder.text, config_name, error);
    bool fetched = config && pt_read_model_config(config, model, error)
                       ? fetch_tokenizer(work, config, model->vocabulary, error)
                       : refuse(work, error);
    json_decref(config);
    return fetched;
}

// Fills the keys of `shards`. Their names come from the server, and become names of our files.
static bool list_shards(const job *work, json_t *shards, pt_error *error) {
    if (find_file(work->repository, single_name).path)
        return json_object_set_new(shards, single_name, json_null()) == 0 ||
               PT_FAIL(error, "out of memory");
    if (!fetch(work, single_name, error) || !fetch(work, index_name, error))
        return false;
    json_t *index = pt_folder_read_json(work->staging->folder.text, index_name, error);
    bool listed = index != NULL;
    const char *tensor;
    json_t *value;
    json_object_foreach(json_object_get(index, "weight_map"), tensor, value) {
        const char *name = pt_json_span(value).data;
        const char *suffix = strrchr(name, '.');
        if (strchr(name, '/') || !suffix || strcmp(suffix, ".safetensors") != 0 ||
            !find_file(work->repository, name).path)
            listed = PT_FAIL(error, "%s names \"%.80s\", which is no safetensors file beside it",
                             index_name, name);
        json_object_set_new(shards, name, json_null());
    }
    json_decref(index);
    return listed || refuse(work, error);
}

// The sources stay until the converted file is whole, so both need room.
static bool fetch_weights(const job *work, json_t *shards, uint64_t converted_size,
                          pt_error *error) {
    const char *folder = work->staging->folder.text;
    uint64_t needed = converted_size;
    const char *name;
    json_t *unused;
    json_object_foreach(shards, name, unused) {
        needed += find_file(work->repository, name).size;
    }
    pt_remove_abandoned_drafts(folder, ".gguf");
    bool fetched = pt_check_room(folder, needed - pt_min(needed, pt_folder_bytes(folder)), error);
    json_object_foreach(shards, name, unused) {
        fetched = fetched && fetch(work, name, error);
    }
    return fetched;
}

bool pt_repository_convert(const pt_repository *repository, pt_tensor_type type,
                           pt_staging *staging, const pt_progress *progress, pt_error *error) {
    const job work = {repository, staging, progress};
    const pt_type_mix *mix = pt_type_mix_find(pt_span_of(pt_type_name(type)), error);
    pt_model_plan model;
    uint64_t size;
    json_t *shards = json_object();
    pt_download_forget(staging->file.text);
    bool converted = mix && fetch_description(&work, &model, error) &&
                     pt_type_mix_bytes(mix, &model, &size, error) &&
                     list_shards(&work, shards, error) &&
                     fetch_weights(&work, shards, size, error) &&
                     pt_convert(staging->folder.text, staging->file.text, type, progress, error);
    json_decref(shards);
    return converted;
}
