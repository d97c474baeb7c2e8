#include "store/library/pull.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "gguf/format.h"
#include "store/folders.h"
#include "store/library/hub_choice.h"
#include "store/library/hub_convert.h"
#include "store/library/model_name.h"
#include "store/model.h"
#include "store/settings.h"

typedef struct job {
    const pt_pull_request *request;
    const pt_progress *progress;
    pt_hub hub;
    pt_source source;
    pt_repository repository;
    pt_hub_file file;    // Its path is NULL when safetensors are converted,
    pt_tensor_type type; // to this type.
    pt_staging staging;
} job;

// Where a model came from is kept under its identity, and as a hash, since a URL can hold a secret.
typedef struct origin {
    pt_folders folders;
    char setting[64];
    char value[17];
} origin;

static bool describe_origin(origin *from, const pt_source *source, const char *path,
                            pt_error *error) {
    pt_model_file model;
    if (!pt_folders_find(&from->folders, error) || !pt_model_file_find(&model, path, NULL, error))
        return false;
    const char *const facts[] = {source->url.text, source->repository, source->revision,
                                 source->path.text, source->quantization};
    uint64_t hash = 0;
    for (size_t i = 0; i < PT_COUNT(facts); i++)
        hash = XXH3_64bits_withSeed(facts[i], strlen(facts[i]), hash);
    snprintf(from->setting, sizeof from->setting, "origin of %s", model.identity);
    snprintf(from->value, sizeof from->value, "%016" PRIx64, hash);
    return true;
}

static bool came_from(const pt_source *source, const char *path) {
    origin from;
    pt_setting_text stored;
    pt_error ignored;
    return describe_origin(&from, source, path, &ignored) &&
           pt_setting_load_text(from.folders.data.text, from.setting, &stored, &ignored) &&
           strcmp(stored.text, from.value) == 0;
}

// The origin is saved first, so that no installed model lacks one. Installing refuses a file
// that is no GGUF.
static bool install(job *work, pt_error *error) {
    origin from;
    const char *path = work->staging.file.text;
    bool is_gguf = describe_origin(&from, &work->source, path, error);
    return (!is_gguf ||
            pt_setting_save_text(from.folders.data.text, from.setting, from.value, error)) &&
           pt_staging_install(&work->staging, error);
}

static bool check_same(job *work, pt_error *error) {
    const char *path = work->staging.model.path.text;
    if (!work->file.checksum.text[0])
        return came_from(&work->source, path) || pt_staging_refuse(&work->staging, error);
    pt_hasher hasher = {0};
    bool same = pt_hasher_start(&hasher, work->file.checksum, work->file.size, error) &&
                pt_hasher_add_file(&hasher, path, work->progress, error) &&
                (pt_hasher_matches(&hasher) || pt_staging_refuse(&work->staging, error));
    pt_hasher_free(&hasher);
    return same;
}

static bool fetch(job *work, pt_error *error) {
    const char *to = work->staging.file.text;
    const pt_pull_request *request = work->request;
    bool may_hold_secret = work->source.url.text[0] || strchr(request->source, '?');
    pt_staging_note_source(&work->staging, may_hold_secret || request->name ? "" : request->source);
    if (work->source.url.text[0])
        return pt_download_run(&(pt_download){.url = work->source.url.text,
                                              .name = work->staging.model.name,
                                              .path = to,
                                              .checksum = work->file.checksum,
                                              .magic = PT_GGUF_MAGIC},
                               work->progress, error);
    if (work->file.path)
        return pt_repository_download(&work->repository, &work->file, to, PT_GGUF_MAGIC,
                                      work->progress, error);
    return pt_repository_convert(&work->repository, work->type, &work->staging, work->progress,
                                 error);
}

static pt_path choose_name(const job *work) {
    const pt_source *source = &work->source;
    const char *model = source->listed ? source->listed->name : pt_last_part(source->repository);
    pt_path name;
    if (work->request->name)
        snprintf(name.text, sizeof name.text, "%s", work->request->name);
    else if (work->file.path && !source->listed)
        snprintf(name.text, sizeof name.text, "%s", pt_last_part(work->file.path));
    else
        snprintf(name.text, sizeof name.text, "%s-%s", model, source->quantization);
    return name;
}

static bool bring(job *work, pt_arrival *arrival, pt_error *error) {
    pt_path name = choose_name(work);
    if (!pt_staging_open(&work->staging, pt_span_of(name.text), work->progress, error))
        return false;
    arrival->was_there = pt_staging_is_taken(&work->staging);
    bool brought =
        arrival->was_there ? check_same(work, error) : fetch(work, error) && install(work, error);
    work->staging.spent |= brought;
    arrival->model = work->staging.model;
    pt_staging_close(&work->staging);
    return brought;
}

static bool plan(job *work, pt_error *error) {
    pt_source *source = &work->source;
    if (!pt_repository_list(&work->repository, work->progress, error))
        return false;
    // A link to any other file, such as the weights or the model card, means its folder.
    char *path = source->path.text;
    char *slash = strrchr(path, '/');
    if (pt_repository_file(&work->repository, path).path && !pt_has_gguf_suffix(pt_span_of(path)))
        *(slash ? slash : path) = '\0';
    bool has_gguf = !source->listed || source->listed->file_stem;
    if (has_gguf && !pt_repository_choose_gguf(&work->repository, &work->file, error))
        return false;
    if (work->file.path)
        return true;
    if (!source->quantization[0])
        snprintf(source->quantization, sizeof source->quantization, "Q8_0");
    return pt_repository_check_convertible(&work->repository, source->quantization, &work->type,
                                           error);
}

static bool pull_from_hub(job *work, pt_arrival *arrival, pt_error *error) {
    // A catalog model's name is known beforehand, so finding it here needs no network.
    arrival->was_there = work->source.listed &&
                         pt_library_find(&arrival->model, choose_name(work).text, error) &&
                         came_from(&work->source, arrival->model.path.text);
    work->repository = (pt_repository){.hub = &work->hub, .source = &work->source};
    bool pulled = arrival->was_there || (plan(work, error) && bring(work, arrival, error));
    json_decref(work->repository.files);
    if (!pulled && !error->cancelled)
        pt_error_prefix(error, "%s", work->source.repository);
    return pulled;
}

bool pt_pull(const pt_pull_request *request, const pt_progress *progress, pt_arrival *arrival,
             pt_error *error) {
    job work = {.request = request, .progress = progress};
    if (!pt_hub_init(&work.hub, request->token, error) ||
        !pt_source_parse(&work.source, request->source, work.hub.endpoint.text, error))
        return false;
    bool on_hub = !work.source.url.text[0];
    pt_checksum checksum = pt_checksum_parse(request->sha256, PT_SHA256_DIGITS);
    if (request->sha256 && (on_hub || !checksum.text[0]))
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "a SHA-256 is %d hexadecimal digits, and only for a link to a file that "
                         "is not on the hub, which lists its own",
                         PT_SHA256_DIGITS);
    if (on_hub)
        return pull_from_hub(&work, arrival, error);
    work.file = (pt_hub_file){.path = work.source.path.text, .checksum = checksum};
    return bring(&work, arrival, error);
}
