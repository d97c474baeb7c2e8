// A model on the bench: its engine, and the figures that belong to it and not to one test.
#pragma once

#include "device/peak_memory.h"
#include "tune/bench.h"
#include "tune/cold_start.h"
#include "tune/pressure.h"

typedef struct pt_bench_model {
    pt_setup setup; // The caller fills these two, between pt_bench_model_begin and _start.
    pt_engine *engine;

    pt_cold_start cold_start;
    double peak_bytes;         // So far, without the load's; NAN if unknown.
    pt_pressure_size pressure; // Zeros for no load.

    double began;
    pt_peak_memory peak;
    pt_pressure *load;
    json_t *result; // Of the tests that finished.
    json_t *arm;    // Ours in it; NULL before the first test.
} pt_bench_model;

typedef struct pt_bench_start {
    size_t cold_starts; // From storage. With 0, the start that is under way is timed,
    bool untouched;     // unless the engine must run nothing before its first test.
    bool pressure;
} pt_bench_start;

void pt_bench_model_begin(pt_bench_model *model);
bool pt_bench_model_start(pt_bench_model *model, pt_bench_start start, const pt_progress *progress,
                          pt_error *error);

// pt_bench_run, which also brings the peak and the result up to date.
bool pt_bench_model_test(pt_bench_model *model, const pt_bench *bench, const pt_progress *progress,
                         pt_bench_result *result, pt_error *error);

// Ends the load and closes the engine. Returns the result, or JSON's null if no test finished.
json_t *pt_bench_model_close(pt_bench_model *model);

// Keeps a list of those for `lab`.
bool pt_bench_results_store(const json_t *results, pt_error *error);
