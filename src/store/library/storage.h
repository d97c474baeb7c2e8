// The disk space that palmtune takes, and what is left.
#pragma once

#include "base/json.h"

// Of all the files under a folder, without following links; 0 if it is missing.
uint64_t pt_folder_bytes(const char *folder);

// Fails unless the disk that has `path` can take `bytes` more, and keep some to spare.
bool pt_check_room(const char *path, uint64_t bytes, pt_error *error);

// The "folder" of the library; the bytes of "models", "downloads", "packed", "stand_ins" and
// "states"; their "total"; and those that are "free" there, or null.
json_t *pt_storage_report(pt_error *error);
