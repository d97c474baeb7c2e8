// Fetching one file so that it can be stopped at any moment, even by kill -9, and taken up again.
#pragma once

#include "store/library/checksum.h"

typedef struct pt_download {
    const char *url;
    const char *token; // Or NULL.
    const char *name;  // For progress and errors, since a URL can hold a secret.
    const char *path;  // The file grows here. Beside it, PATH.id says which file it is a start of.
    uint64_t size;     // 0 when unknown.
    pt_checksum checksum;
    const char *magic; // NULL, or what the file must start with.
} pt_download;

// Success means that the whole file is on the disk, and has the size and the checksum that are
// known. Without a checksum, it is resumed only if the server says that it has not changed.
bool pt_download_run(const pt_download *download, const pt_progress *progress, pt_error *error);

// Removes what a download has left at `path`, so that something else can be put there.
void pt_download_forget(const char *path);
