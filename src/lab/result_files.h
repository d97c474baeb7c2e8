// Results on their way into and out of the store.
#pragma once

#include "store/results.h"

// Takes a result of ours or of PocketTune's. A file that is refused changes nothing.
bool pt_results_import(const pt_database *database, const char *path, pt_result_entry *entry,
                       pt_error *error);

// Writes each result as DEVICE-TIME-NUMBER.json in `folder`, which it creates if need be.
bool pt_results_export(const pt_database *database, const char *folder, size_t *count,
                       pt_error *error);
