#include "store/library/staging.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/folders.h"
#include "store/library/model_name.h"
#include "store/library/source.h"
#include "store/library/storage.h"
#include "store/settings.h"
#include "text/utf8.h"

enum { MAX_NAME_BYTES = 200 };

static bool check_name(pt_span name, pt_error *error) {
    bool plain = name.size > 0 && name.size <= MAX_NAME_BYTES && name.data[0] != '.';
    for (size_t at = 0; plain && at < name.size;) {
        pt_utf8_unit unit = pt_utf8_at(name, at);
        plain = unit.kind == PT_UTF8_WHOLE && name.data[at] != '/' &&
                !iscntrl((unsigned char)name.data[at]);
        at += unit.size;
    }
    return plain || PT_REFUSE(error, PT_CAUSE_REQUEST,
                              "a model cannot be called \"%.*s\": a name is 1 to %d bytes of text "
                              "with no '/' and no leading '.'; choose one with --name",
                              PT_SPAN_ARGUMENTS(name), MAX_NAME_BYTES);
}

static bool find_paths(pt_staging *staging, pt_span name, pt_error *error) {
    pt_folders folders;
    pt_library_entry *model = &staging->model;
    char lower[sizeof model->name] = "";
    memcpy(model->name, name.data, name.size);
    for (size_t i = 0; i < name.size; i++)
        lower[i] = (char)tolower((unsigned char)name.data[i]);
    return pt_folders_find(&folders, error) &&
           pt_path_format(&model->path, error, "%s/%s.gguf", folders.models.text, model->name) &&
           pt_path_format(&staging->folder, error, "%s/%s", folders.downloads.text, lower) &&
           pt_path_format(&staging->file, error, "%s/model.gguf", staging->folder.text);
}

// A folder that has just been removed is not held, and is made again by the next try.
static bool try_to_hold(pt_staging *staging, bool *held, pt_error *error) {
    const char *folder = staging->folder.text;
    if (!pt_make_folders(folder, error))
        return false;
    staging->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (staging->lock < 0)
        return errno == ENOENT || PT_FAIL_ERRNO(error, "cannot open %s", folder);
    bool busy = flock(staging->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    struct stat opened;
    struct stat named;
    *held = !busy && fstat(staging->lock, &opened) == 0 && stat(folder, &named) == 0 &&
            opened.st_ino == named.st_ino;
    if (!*held)
        close(staging->lock);
    return true;
}

bool pt_staging_open(pt_staging *staging, pt_span name, const pt_progress *progress,
                     pt_error *error) {
    *staging = (pt_staging){0};
    name = pt_without_gguf_suffix(name);
    if (!check_name(name, error) || !find_paths(staging, name, error))
        return false;
    bool held = false;
    while (try_to_hold(staging, &held, error) && !held &&
           pt_progress_report(progress, "waiting for another download of it", 0, error))
        usleep(50000);
    return held;
}

void pt_staging_close(pt_staging *staging) {
    if (staging->spent || pt_folder_bytes(staging->folder.text) == 0)
        pt_remove_folder(staging->folder.text);
    close(staging->lock);
}

bool pt_staging_is_taken(pt_staging *staging) {
    pt_library_entry found;
    bool taken = pt_library_find_file(&found, staging->model.name, &(pt_error){0}) &&
                 strcasecmp(found.name, staging->model.name) == 0;
    if (taken)
        staging->model = found;
    return taken;
}

bool pt_staging_refuse(const pt_staging *staging, pt_error *error) {
    return PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "the library has another file called %s: give this one its own name with "
                     "--name, or remove that one with 'palmtune rm'",
                     staging->model.name);
}

bool pt_staging_install(pt_staging *staging, pt_error *error) {
    if (!pt_library_check_file(staging->file.text, error)) {
        staging->spent = true;
        pt_error_prefix(error, "what arrived is no usable model");
        return false;
    }
    if (pt_staging_is_taken(staging))
        return pt_staging_refuse(staging, error);
    if (rename(staging->file.text, staging->model.path.text) != 0)
        return PT_FAIL_ERRNO(error, "cannot create %s", staging->model.path.text);
    staging->spent = true;
    // From now on, an old file that is dropped into the folder cannot become the default.
    pt_library_set_default(NULL, &(pt_error){0});
    return true;
}

static pt_setting_text source_setting(const char *folder) {
    pt_setting_text name;
    snprintf(name.text, sizeof name.text, "source of %.255s", pt_last_part(folder));
    return name;
}

void pt_staging_note_source(const pt_staging *staging, const char *source) {
    pt_folders folders;
    pt_error ignored; // The download works without it.
    if (pt_folders_find(&folders, &ignored))
        pt_setting_save_text(folders.data.text, source_setting(staging->folder.text).text, source,
                             &ignored);
}

static json_t *describe(const pt_folders *folders, const char *folder) {
    pt_setting_text source;
    pt_setting_load_text(folders->data.text, source_setting(folder).text, &source, &(pt_error){0});
    return json_pack("{ss sI ss*}", "name", pt_last_part(folder), "size",
                     (json_int_t)pt_folder_bytes(folder), "source",
                     *source.text ? source.text : NULL);
}

json_t *pt_staging_list(pt_error *error) {
    pt_folders folders;
    if (!pt_folders_find(&folders, error))
        return NULL;
    json_t *list = json_array();
    struct dirent **entries = NULL;
    int count = scandir(folders.downloads.text, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        pt_path folder;
        if (name[0] != '.' && pt_path_format(&folder, error, "%s/%s", folders.downloads.text, name))
            json_array_append_new(list, describe(&folders, folder.text));
        free(entries[i]);
    }
    free((void *)entries);
    return list;
}
