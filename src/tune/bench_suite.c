#include "tune/bench_suite.h"

#include "base/numbers.h"
#include "store/library/library.h"
#include "store/lock.h"
#include "tune/bench_row.h"
#include "tune/model_state.h"
#include "tune/open.h"

enum { PROMPT_TOKENS = 128, REPLY_TOKENS = 32, REPETITIONS = 5, MOST_REST_SECONDS = 60 };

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
                            .repetitions = REPETITIONS,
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
    pt_suite_test test = run->suite->test;
    pt_library_entry entry;
    pt_model_file file;
    if (!pt_library_find(&entry, name, run->error) ||
        !pt_model_file_find(&file, entry.path.text, run->progress, run->error))
        return false;
    pt_bench_model model;
    pt_bench_model_begin(&model);
    model.engine = pt_open_model(&model.setup, &file, &(pt_overrides){.context = PROMPT_TOKENS},
                                 (pt_fit_leeway){0}, run->suite->notes, run->progress, run->error);
    pt_bench_start start = {.cold_starts = test == PT_SUITE_COLD ? REPETITIONS : 0,
                            .pressure = pressure};
    bool reads = test == PT_SUITE_LATENCY || test == PT_SUITE_QUANTIZATIONS;
    bool finished = model.engine &&
                    pt_bench_model_start(&model, start, run->progress, run->error) &&
                    (!reads || run_test(run, &model, name, (pt_trial){.prefill = PROMPT_TOKENS})) &&
                    run_test(run, &model, name, (pt_trial){.decode = REPLY_TOKENS});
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
