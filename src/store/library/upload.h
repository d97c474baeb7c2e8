// A model that enters the library piece by piece, as it comes over a connection.
#pragma once

#include "store/library/staging.h"

typedef struct pt_upload {
    pt_staging staging;
    pt_new_file file;
} pt_upload;

// Refuses a name that is taken, and a size that the disk cannot hold. Close it only after a
// success.
bool pt_upload_open(pt_upload *upload, const char *name, uint64_t size, pt_error *error);
bool pt_upload_add(pt_upload *upload, pt_span piece, pt_error *error);
bool pt_upload_install(pt_upload *upload, pt_error *error);

// Leaves nothing of what was not installed.
void pt_upload_close(pt_upload *upload);
