#include "tune/bench_model.h"

#include <math.h>

#include "base/clock.h"
#include "store/results.h"

enum { MOST_ENTRIES_A_TEST = 5 };

void pt_bench_model_begin(pt_bench_model *model) {
    *model = (pt_bench_model){.peak = pt_peak_memory_restart(), .began = pt_now()};
}

// A child's memory is not among ours.
static double peak_bytes(const pt_bench_model *model) {
    return model->setup.config.backend.build[0] ? NAN : pt_peak_memory_bytes(model->peak);
}

static bool time_start(pt_bench_model *model, pt_bench_start start, const pt_progress *progress,
                       pt_error *error) {
    if (start.cold_starts == 0)
        return start.untouched || pt_cold_start_finish(&model->cold_start, model->engine,
                                                       model->began, progress, error);
    model->peak = pt_peak_memory_restart(); // The first opening may have had to pack.
    return pt_cold_start_repeat(&model->cold_start, &model->engine, &model->setup,
                                start.cold_starts, progress, error);
}

static bool start_load(pt_bench_model *model, pt_error *error) {
    pt_footprint footprint = pt_engine_footprint(model->engine, &model->setup.config);
    if (!pt_pressure_choose(&model->pressure, &model->setup.device, footprint, error))
        return false;
    model->load = pt_pressure_start(model->pressure, NULL, error);
    return model->load != NULL;
}

bool pt_bench_model_start(pt_bench_model *model, pt_bench_start start, const pt_progress *progress,
                          pt_error *error) {
    if (!time_start(model, start, progress, error))
        return false;
    model->peak_bytes = peak_bytes(model);
    model->result = pt_result_create("bench", &model->setup.device, &model->setup.model);
    return !start.pressure || start_load(model, error);
}

static void record(json_t *arm, const pt_bench *bench, const char *suffix, const char *unit,
                   const double *values, size_t count) {
    char name[128];
    snprintf(name, sizeof name, "%s%s", pt_bench_test_name(&bench->test.trial).text, suffix);
    if (count && !isnan(values[0]))
        pt_result_add_test(arm, name, unit, values, count);
}

// Ours comes first, and again whenever its arm is full.
static json_t *our_arm(pt_bench_model *model) {
    if (model->arm && json_array_size(json_object_get(model->arm, "tests")) + MOST_ENTRIES_A_TEST <=
                          PT_MAX_RESULT_TESTS)
        return model->arm;
    bool first = !model->arm;
    model->arm = pt_result_add_arm(
        model->result, model->load ? "palmtune under pressure" : "palmtune", &model->setup.config);
    json_object_update_new(json_object_get(model->arm, "settings"),
                           json_pack("{sI sI}", "pressure_threads",
                                     (json_int_t)model->pressure.threads, "pressure_bytes",
                                     (json_int_t)model->pressure.bytes));
    const pt_samples *starts = &model->cold_start.milliseconds;
    if (first && starts->count) {
        char name[32];
        snprintf(name, sizeof name, "cold start (%s)", model->cold_start.kind);
        pt_result_add_test(model->arm, name, PT_UNIT_TIME, starts->values, starts->count);
    }
    return model->arm;
}

static void record_ours(pt_bench_model *model, const pt_bench *bench,
                        const pt_bench_result *result) {
    json_t *arm = our_arm(model);
    const char *manner = result->window_count           ? " sustained"
                         : bench->test.trial.all_logits ? " all logits"
                                                        : "";
    record(arm, bench, manner, PT_UNIT_RATE, result->rates.values, result->rates.count);
    record(arm, bench, " recovered", PT_UNIT_RATE, &result->recovered.rate,
           result->window_count > 0);
    record(arm, bench, " energy", PT_UNIT_EFFICIENCY, &result->whole.tokens_per_joule, 1);
    record(arm, bench, " P50", PT_UNIT_TIME, &result->whole.p50_ms, 1);
    record(arm, bench, " P95", PT_UNIT_TIME, &result->whole.p95_ms, 1);
}

// A peer's best settings differ from test to test, so each test gets an arm.
static void record_peer(json_t *result, const pt_bench *bench, size_t index,
                        const pt_peer_outcome *outcome) {
    if (outcome->rates.count == 0)
        return;
    const pt_peer *peer = &bench->peers[index];
    json_t *settings = pt_peer_outcome_json(peer, outcome);
    json_object_del(settings, "program"); // Even a relative path can name a user.
    json_object_set_new(settings, "threads", json_integer((json_int_t)bench->test.threads));
    char name[64];
    snprintf(name, sizeof name, "peer %zu", index + 1);
    json_t *arm = pt_result_add_peer_arm(result, name, "llama.cpp", "none", settings);
    record(arm, bench, "", PT_UNIT_RATE, outcome->rates.values, outcome->rates.count);
}

bool pt_bench_model_test(pt_bench_model *model, const pt_bench *bench, const pt_progress *progress,
                         pt_bench_result *result, pt_error *error) {
    if (!pt_bench_run(bench, progress, result, error) ||
        (model->load && !pt_pressure_check(model->load, error)))
        return false;
    model->peak_bytes = fmax(model->peak_bytes, peak_bytes(model) - (double)model->pressure.bytes);
    if (!model->arm)
        json_object_set_new(model->result, "before", pt_sensors_json(&result->before));
    json_object_set_new(model->result, "after", pt_sensors_json(&result->whole.after));
    json_object_set_new(model->result, "peak_memory_bytes", pt_json_real(model->peak_bytes));
    record_ours(model, bench, result);
    for (size_t i = 0; i < bench->peer_count; i++)
        record_peer(model->result, bench, i, &result->peers[i]);
    return true;
}

json_t *pt_bench_model_close(pt_bench_model *model) {
    pt_pressure_stop(model->load);
    pt_engine_close(model->engine);
    if (model->arm)
        return model->result;
    json_decref(model->result);
    return json_null();
}

bool pt_bench_results_store(const json_t *results, pt_error *error) {
    if (!json_is_object(json_array_get(results, 0)))
        return true;
    pt_database database;
    if (!pt_database_open_usual(&database, error))
        return false;
    bool stored = true;
    for (size_t i = 0; stored && json_is_object(json_array_get(results, i)); i++)
        stored = pt_results_add(&database, json_array_get(results, i), NULL, error);
    pt_database_close(&database);
    return stored;
}
