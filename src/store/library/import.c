#include "store/library/download.h"
#include "store/library/pull.h"
#include "store/library/staging.h"
#include "store/library/storage.h"

typedef struct job {
    pt_staging staging;
    const pt_progress *progress;
    pt_new_file copy;
    pt_mapping namesake;
    size_t compared;
} job;

static bool compare_piece(void *context, pt_span piece, double fraction, pt_error *error) {
    job *work = context;
    size_t at = work->compared;
    work->compared += piece.size;
    if (work->compared > work->namesake.size ||
        memcmp(piece.data, work->namesake.data + at, piece.size) != 0)
        return pt_staging_refuse(&work->staging, error);
    pt_release_mapped(work->namesake.data + at, piece.size);
    return pt_progress_report(work->progress, "comparing with the library's", fraction, error);
}

static bool check_same(job *work, const char *path, pt_error *error) {
    bool same = pt_map_file(&work->namesake, work->staging.model.path.text, error) &&
                pt_visit_file(path, compare_piece, work, error) &&
                (work->compared == work->namesake.size || pt_staging_refuse(&work->staging, error));
    pt_unmap_file(&work->namesake);
    return same;
}

static bool copy_piece(void *context, pt_span piece, double fraction, pt_error *error) {
    job *work = context;
    return pt_new_file_write(&work->copy, piece.data, piece.size, error) &&
           pt_progress_report(work->progress, "copying", fraction, error);
}

static bool copy_in(job *work, const char *path, pt_error *error) {
    const char *folder = work->staging.folder.text;
    struct stat status = {0};
    stat(path, &status);
    pt_download_forget(work->staging.file.text);
    work->staging.spent = true;
    pt_remove_abandoned_drafts(folder, ".gguf");
    bool copied = pt_check_room(folder, (uint64_t)status.st_size, error) &&
                  pt_new_file_open(&work->copy, work->staging.file.text, error) &&
                  pt_visit_file(path, copy_piece, work, error) &&
                  pt_new_file_commit(&work->copy, error);
    pt_new_file_discard(&work->copy);
    return copied && pt_staging_install(&work->staging, error);
}

bool pt_import(const char *path, const char *name, const pt_progress *progress, pt_arrival *arrival,
               pt_error *error) {
    job work = {.progress = progress};
    if (!pt_library_check_file(path, error) ||
        !pt_staging_open(&work.staging, pt_span_of(name ? name : pt_last_part(path)), progress,
                         error))
        return false;
    arrival->was_there = pt_staging_is_taken(&work.staging);
    bool imported =
        arrival->was_there ? check_same(&work, path, error) : copy_in(&work, path, error);
    arrival->model = work.staging.model;
    pt_staging_close(&work.staging);
    return imported;
}
