// Comparing results, and saying where they are not like for like.
#pragma once

#include "store/result.h"

// {"mean", "median", "spread", "unsafe"} for one test of a checked result.
json_t *pt_summarize_test(const json_t *test);

// How many times as good as the baseline's a row's `figure`, such as "mean", is in its "unit".
double pt_row_gain(const json_t *row, const json_t *baseline, const char *figure);

typedef struct pt_comparand {
    int64_t number;
    json_t *result;  // Checked.
    const char *arm; // NULL for each of its arms' names in turn.
} pt_comparand;

// Each name of arms is a contender, and the first is the baseline. In each test a contender counts
// with its arm of the best mean, as llama-bench's users rank by avg_ts; a rejected arm never does.
// docs/results.md describes the comparison, which the caller releases.
json_t *pt_compare(const pt_comparand *comparands, size_t count, pt_error *error);
