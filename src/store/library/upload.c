#include "store/library/upload.h"

#include "store/library/download.h"
#include "store/library/storage.h"

static bool open_file(pt_upload *upload, uint64_t size, pt_error *error) {
    pt_staging *staging = &upload->staging;
    if (pt_staging_is_taken(staging))
        return pt_staging_refuse(staging, error);
    pt_remove_abandoned_drafts(staging->folder.text, ".gguf");
    return pt_check_room(staging->folder.text, size, error) &&
           pt_new_file_open(&upload->file, staging->file.text, error);
}

bool pt_upload_open(pt_upload *upload, const char *name, uint64_t size, pt_error *error) {
    *upload = (pt_upload){0};
    if (!pt_staging_open(&upload->staging, pt_span_of(name), &pt_never_wait, error))
        return error->cancelled && PT_REFUSE(error, PT_CAUSE_REQUEST,
                                             "%s is already on its way into the library", name);
    if (open_file(upload, size, error))
        return true;
    pt_upload_close(upload);
    return false;
}

bool pt_upload_add(pt_upload *upload, pt_span piece, pt_error *error) {
    return pt_new_file_write(&upload->file, piece.data, piece.size, error);
}

// Until here, a paused download of the same name is kept.
bool pt_upload_install(pt_upload *upload, pt_error *error) {
    if (fflush(upload->file.stream) != 0)
        return PT_FAIL_ERRNO(error, "cannot write %s", upload->file.draft.text);
    if (!pt_library_check_file(upload->file.draft.text, error))
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the file is no usable model: %s",
                         error->message);
    pt_download_forget(upload->staging.file.text);
    return pt_new_file_commit(&upload->file, error) && pt_staging_install(&upload->staging, error);
}

void pt_upload_close(pt_upload *upload) {
    pt_new_file_discard(&upload->file);
    pt_staging_close(&upload->staging);
}
