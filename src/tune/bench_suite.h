// Benchmarks that answer one question each, with few settings to choose.
#pragma once

#include "base/notes.h"
#include "tune/setup.h"

typedef enum pt_suite_test {
    PT_SUITE_LATENCY,
    PT_SUITE_COLD,
    PT_SUITE_SUSTAINED,
    PT_SUITE_PRESSURE,
    PT_SUITE_QUANTIZATIONS,
    PT_SUITE_SPEED,
} pt_suite_test;

#define PT_SUITE_TESTS "latency, cold, sustained, pressure, quantizations, speed"

typedef struct pt_suite {
    const char *model; // Its name in the library.
    pt_suite_test test;
    size_t sustained_seconds;
    size_t prompt_tokens; // 0 leaves that phase out.
    size_t generated_tokens;
    size_t repetitions;
    pt_overrides overrides;
    const pt_notes *notes;
    void (*on_row)(void *context, json_t *row); // It takes over one of pt_bench_row's.
    void *context;
} pt_suite;

// With the usual sizes for that test.
pt_suite pt_suite_of(pt_suite_test test);

// Takes the measuring lock, and stores what finished as results.
bool pt_suite_run(const pt_suite *suite, const pt_progress *progress, pt_error *error);
