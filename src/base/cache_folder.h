// A bounded folder of files that can be made again, from which the one used longest ago goes first.
#pragma once

#include "base/file.h"

typedef struct pt_cache_folder {
    const char *path;
    const char *suffix; // Files with other endings are not its own.
    uint64_t total;     // The most bytes in all its files, unless the new one alone is larger.
    size_t files;
    uint64_t reserve; // What must stay free on the disk.
} pt_cache_folder;

typedef void pt_cache_visitor(void *context, const pt_path *path, const struct stat *status);

// The visitor may remove the file.
void pt_cache_folder_visit(pt_cache_folder folder, pt_cache_visitor *visit, void *context);

// Marks the file as the last to be evicted, and removes abandoned drafts.
void pt_cache_folder_note_use(pt_cache_folder folder, const char *path);

// Evicts the files used longest ago, and abandoned drafts. False when `size` bytes cannot fit, and
// then no file is lost for nothing.
bool pt_cache_folder_make_room(pt_cache_folder folder, uint64_t size);
