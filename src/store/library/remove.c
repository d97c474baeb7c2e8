#include <unistd.h>

#include "base/cache_folder.h"
#include "engine/native/weight_cache.h"
#include "store/folders.h"
#include "store/library/model_name.h"
#include "store/library/pull.h"
#include "store/library/staging.h"
#include "store/model.h"

static bool remove_download(const char *name, pt_error *error) {
    pt_staging staging;
    if (!pt_staging_open(&staging, pt_span_of(name), &pt_never_wait, error))
        return error->cancelled &&
               PT_REFUSE(error, PT_CAUSE_BUSY, "%s is being downloaded; stop that first", name);
    staging.spent = true;
    pt_staging_close(&staging);
    return true;
}

static void remove_state_of(void *identity, const pt_path *path, const struct stat *status) {
    (void)status;
    if (strncmp(pt_last_part(path->text), identity, strlen(identity)) == 0)
        unlink(path->text);
}

// An unusable file has none, so no failure here matters.
static void remove_caches(const char *path) {
    pt_folders folders;
    pt_path packed;
    pt_model_file model;
    pt_error ignored;
    if (!pt_folders_find(&folders, &ignored))
        return;
    if (pt_weight_cache_path(folders.packed.text, path, &packed, &ignored))
        unlink(packed.text);
    if (pt_model_file_find(&model, path, NULL, &ignored))
        pt_cache_folder_visit((pt_cache_folder){folders.states.text, .suffix = PT_STATE_SUFFIX},
                              remove_state_of, model.identity);
}

static bool remove_file(const pt_library_entry *model, pt_error *error) {
    remove_caches(model->path.text);
    return unlink(model->path.text) == 0 ||
           PT_FAIL_ERRNO(error, "cannot remove %s", model->path.text);
}

// The unfinished download that `name` means, or NULL. `count` gets how many it could mean.
static const char *find_download(const json_t *downloads, const char *name, size_t *count) {
    const char *found = NULL;
    *count = 0;
    for (size_t i = 0; i < json_array_size(downloads); i++) {
        pt_span own = pt_json_span_at(json_array_get(downloads, i), "name");
        if (pt_span_is_any_case(own, name)) {
            *count = 1;
            return own.data;
        }
        if (pt_model_name_matches(own, pt_span_of(name))) {
            found = own.data;
            ++*count;
        }
    }
    return found;
}

static bool remove_named(const json_t *downloads, const char *name, pt_library_entry *removed,
                         pt_error *error) {
    bool has_file = pt_library_find_file(removed, name, error);
    if (!has_file && error->cause != PT_CAUSE_NOT_FOUND)
        return false;
    bool is_exact = has_file && strcasecmp(removed->name, name) == 0;
    size_t count;
    const char *download = find_download(downloads, name, &count);
    bool is_another = download && has_file && strcasecmp(download, removed->name) != 0;
    if (is_another && is_exact)
        return remove_file(removed, error);
    if (is_another || count > 1)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "\"%s\" could mean the unfinished %s or another; give the whole name",
                         name, download);
    if (!has_file && download) {
        *removed = (pt_library_entry){0};
        snprintf(removed->name, sizeof removed->name, "%s", download);
    }
    return download ? remove_download(download, error) && (!has_file || remove_file(removed, error))
                    : has_file && remove_file(removed, error);
}

bool pt_remove(const char *name, pt_library_entry *removed, pt_error *error) {
    json_t *downloads = pt_staging_list(error);
    bool done = downloads && remove_named(downloads, name, removed, error);
    json_decref(downloads);
    return done;
}
