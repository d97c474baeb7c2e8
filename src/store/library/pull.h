// The ways into and out of the library. A model appears whole and checked, or not at all, and never
// takes the place of another.
#pragma once

#include "base/progress.h"
#include "store/library/library.h"

typedef struct pt_pull_request {
    const char *source; // A catalog name, OWNER/REPOSITORY or a link; see docs/library.md.
    const char *name;   // Each of these may be NULL. This is its name in the library.
    const char *token;  // For the hub, in place of HF_TOKEN.
    const char *sha256; // For a link to a file that is not on the hub.
} pt_pull_request;

typedef struct pt_arrival {
    pt_library_entry model;
    bool was_there; // So nothing was done.
} pt_arrival;

// Cancelling pauses it: the same request later goes on from where it stopped.
bool pt_pull(const pt_pull_request *request, const pt_progress *progress, pt_arrival *arrival,
             pt_error *error);

// Copies a GGUF file into the library, under `name` or else its own.
bool pt_import(const char *path, const char *name, const pt_progress *progress, pt_arrival *arrival,
               pt_error *error);

// Removes a file of the library, with its packed weights, or an unfinished download. A name that
// fits more than one is refused.
bool pt_remove(const char *name, pt_library_entry *removed, pt_error *error);
