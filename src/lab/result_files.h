// Results on their way into and out of the store.
#pragma once

#include "store/results.h"

enum { PT_MAX_RESULT_BYTES = 8 << 20 };

// Takes a result of ours or of PocketTune's. A file that is refused changes nothing.
bool pt_results_import(const pt_database *database, const char *path, pt_result_entry *entry,
                       pt_error *error);

// The same for a file's text, with no byte order mark.
bool pt_results_import_text(const pt_database *database, pt_span text, pt_result_entry *entry,
                            pt_error *error);

typedef struct pt_result_file_name {
    char text[128];
} pt_result_file_name;

// DEVICE-TIME-NUMBER.json, or DEVICE-TIME.json for the number 0.
pt_result_file_name pt_result_file_name_of(const json_t *result, int64_t number);

// Writes a result under that name in `folder`, and gives its path.
bool pt_result_write(const json_t *result, int64_t number, const char *folder, pt_path *path,
                     pt_error *error);

// Writes each stored result into `folder`, which it creates if need be.
bool pt_results_export(const pt_database *database, const char *folder, size_t *count,
                       pt_error *error);
