// What the Lab shows: each result as ladders of its contenders and curves over threads.
#pragma once

#include "store/database.h"
#include "store/result.h"

// The "results" and the "published" ones, as docs/console-api.md describes them. `for_export` adds
// the name of each result's file.
json_t *pt_lab_view(const pt_database *database, bool for_export, pt_error *error);
