#include "tune/bench_suite.h"

#include "base/numbers.h"
#include "store/library/library.h"
#include "store/lock.h"
#include "tune/bench_row.h"
#include "tune/model_state.h"
#include "tune/open.h"

enum { MOST_REST_SECONDS = 60, LEAST_CONTEXT = 128 };

pt_suite pt_suite_of(pt_suite_test test) {
    bool reads =
        test == PT_SUITE_LATENCY || test == PT_SUITE_QUANTIZATIONS || test == PT_SUITE_SPEED;
    return (pt_suite){.test = test,
                      .sustained_seconds = 120,
                      .prompt_tokens = reads ? 128 : 0,
                      .generated_tokens = 32,
                      .repetitions = 5};
}

typedef struct job {
    const pt_suite *suite;
    const pt_progress *progress;
    json_t *results;
    pt_error *error;
} job;

static bool run_test(const job *run, pt_bench_model *model, const char *name, pt_trial trial) {
    const pt_suite *suite = run->suite;
    size_t seconds = suite->test == PT_SUITE_SUSTAINED ? suite->sustained_seconds : 0;
    const pt_bench bench = {.engine = model->engine,
                            .test = {.trial = trial, .warm_up = true},
                            .repetitions = suite->repetitions,
                            .sustained_seconds = (double)seconds,
                            .rest_seconds = (double)pt_min(seconds, MOST_REST_SECONDS)};
    pt_bench_result result;
    if (!pt_bench_model_test(model, &bench, run->progress, &result, run->error))
        return false;
    json_t *row = pt_bench_row(model, &bench, &result);
    json_object_set_new(row, "model_filename", pt_json_text(name));
    suite->on_row(suite->context, row);
    return true;
}

static bool run_model(const job *run, const char *name, bool pressure) {
    const pt_suite *suite = run->suite;
    pt_trial reading = {.prefill = suite->prompt_tokens};
    pt_trial writing = {.decode = suite->generated_tokens};
    pt_overrides overrides = suite->overrides;
    overrides.context = pt_max(LEAST_CONTEXT, pt_max(reading.prefill, writing.decode));
    pt_library_entry entry;
    pt_model_file file;
    if (!pt_library_find(&entry, name, run->error) ||
        !pt_model_file_find(&file, entry.path.text, run->progress, run->error))
        return false;
    pt_bench_model model;
    pt_bench_model_begin(&model);
    model.engine = pt_open_model(&model.setup, &file, &overrides, (pt_fit_leeway){0}, suite->notes,
                                 run->progress, run->error);
    pt_bench_start start = {.cold_starts = suite->test == PT_SUITE_COLD ? suite->repetitions : 0,
                            .pressure = pressure};
    bool finished = model.engine &&
                    pt_bench_model_start(&model, start, run->progress, run->error) &&
                    (!reading.prefill || run_test(run, &model, name, reading)) &&
                    (!writing.decode || run_test(run, &model, name, writing));
    json_array_append_new(run->results, pt_bench_model_close(&model));
    return finished;
}

static bool run_siblings(const job *run) {
    json_t *library = pt_library_list(run->error);
    json_t *names = pt_model_siblings(library, run->suite->model);
    bool finished = library != NULL;
    for (size_t i = 0; finished && i < json_array_size(names); i++)
        finished = run_model(run, json_string_value(json_array_get(names, i)), false);
    json_decref(names);
    json_decref(library);
    return finished;
}

bool pt_suite_run(const pt_suite *suite, const pt_progress *progress, pt_error *error) {
    pt_measuring_lock lock;
    if (!pt_measuring_lock_take(&lock, progress, error))
        return false;
    const job run = {suite, progress, json_array(), error};
    bool finished = run_model(&run, suite->model, false) &&
                    (suite->test != PT_SUITE_PRESSURE || run_model(&run, suite->model, true)) &&
                    (suite->test != PT_SUITE_QUANTIZATIONS || run_siblings(&run));
    bool stored = pt_bench_results_store(run.results, finished ? error : &(pt_error){0});
    json_decref(run.results);
    pt_measuring_lock_release(&lock);
    return finished && stored;
}
