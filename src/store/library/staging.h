// Where a model is put together before it enters the library: a hidden folder inside the models
// folder, so that installing it is a rename. One thread of one process holds it at a time.
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "base/progress.h"
#include "store/library/library.h"

typedef struct pt_staging {
    pt_library_entry model; // What it will be in the library.
    pt_path folder;
    pt_path file; // What pt_staging_install installs.
    int lock;
    bool spent; // Nothing in it is worth keeping for another try.
} pt_staging;

// Refuses a name that is no plain file name. Waits while another holds the folder.
bool pt_staging_open(pt_staging *staging, pt_span name, const pt_progress *progress,
                     pt_error *error);

// Removes the folder if it is spent or empty.
void pt_staging_close(pt_staging *staging);

// Whether the library has a file of that name, in any letter case. staging->model then becomes it.
bool pt_staging_is_taken(pt_staging *staging);

// Says that the name is taken by another model. Always false.
bool pt_staging_refuse(const pt_staging *staging, pt_error *error);

// Moves the file into the library, if it is a model and its name is free.
bool pt_staging_install(pt_staging *staging, pt_error *error);

// Keeps what resumes its download, or an empty text for nothing.
void pt_staging_note_source(const pt_staging *staging, const char *source);

// The unfinished downloads, as objects with "name", "size" and any "source".
json_t *pt_staging_list(pt_error *error);
