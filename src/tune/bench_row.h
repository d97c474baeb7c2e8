// What bench measured, as the JSON rows that all its formats are printed from.
#pragma once

#include "base/notes.h"
#include "tune/bench_model.h"

// A row with llama-bench's field names, and ours after them. Its perplexity is null.
json_t *pt_bench_row(const pt_bench_model *model, const pt_bench *bench,
                     const pt_bench_result *result);

// The perplexity of a model that has been on the bench.
typedef struct pt_bench_scoring {
    const char *model;
    pt_overrides
        overrides; // Those that choose a backend do not count: it runs on the native engine.
    pt_span text;
    size_t chunks;
    json_t *rows;   // The figure is added to each of these,
    json_t *result; // and to this.
} pt_bench_scoring;

// A stand-in has none, and is passed over.
bool pt_bench_add_perplexity(const pt_bench_scoring *scoring, const pt_notes *notes,
                             const pt_progress *progress, pt_error *error);
