// The results that were measured here or imported.
#pragma once

#include "store/database.h"
#include "store/result.h"

typedef struct pt_result_entry {
    int64_t number; // What users call it by.
    bool added;     // False if the same result was already there.
} pt_result_entry;

// Drops the folders from the result's texts, checks it and stores it. `entry` may be NULL.
bool pt_results_add(const pt_database *database, json_t *result, pt_result_entry *entry,
                    pt_error *error);

// The caller releases the result.
json_t *pt_results_get(const pt_database *database, int64_t number, pt_error *error);

typedef bool pt_result_visitor(void *context, int64_t number, json_t *result, pt_error *error);

// Visits each, in the order of their times, until a visit fails.
bool pt_results_visit(const pt_database *database, pt_result_visitor *visit, void *context,
                      pt_error *error);

// A list of them in that order, each with its "number" and without its arms.
json_t *pt_results_list(const pt_database *database, pt_error *error);
