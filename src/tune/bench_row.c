#include "tune/bench_row.h"

#include <math.h>

#include "tune/open.h"
#include "tune/perplexity.h"

static void set_count(json_t *object, const char *key, uint64_t count) {
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, pt_json_text(text));
}

static void set_real(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, pt_json_real(value));
}

// Null when there is nothing to sum up.
static void set_summary(json_t *object, const char *key, double (*summary)(const pt_samples *),
                        const pt_samples *samples) {
    set_real(object, key, samples->count ? summary(samples) : NAN);
}

static void add_rates(json_t *object, const pt_samples *rates) {
    set_summary(object, "avg_ts", pt_samples_mean, rates);
    set_summary(object, "stddev_ts", pt_samples_deviation, rates);
    set_summary(object, "median_ts", pt_samples_median, rates);
    json_object_set_new(object, "samples_ts", pt_json_reals(rates->values, rates->count));
}

static void add_times(json_t *row, const pt_samples *rates, size_t tokens) {
    pt_samples times = {0};
    json_t *list = json_array();
    for (size_t i = 0; i < rates->count; i++) {
        pt_samples_add(&times, 1e9 * (double)tokens / rates->values[i]);
        json_array_append_new(list, json_integer(llround(times.values[i])));
    }
    set_count(row, "avg_ns", (uint64_t)llround(pt_samples_mean(&times)));
    set_count(row, "stddev_ns", (uint64_t)llround(pt_samples_deviation(&times)));
    json_object_set_new(row, "samples_ns", list);
}

static json_t *describe_peer(const pt_peer *peer, const pt_peer_outcome *outcome,
                             const pt_samples *ours) {
    json_t *object = pt_peer_outcome_json(peer, outcome);
    add_rates(object, &outcome->rates);
    pt_samples ratios = pt_samples_ratios(ours, &outcome->rates);
    set_summary(object, "median_ratio", pt_samples_median, &ratios);
    json_object_set_new(object, "ratios", pt_json_reals(ratios.values, ratios.count));
    json_object_set_new(object, "error", pt_json_text(outcome->failure.message));
    return object;
}

static void add_model(json_t *row, const pt_model_file *model, const pt_engine_info *info) {
    set_text(row, "model_filename", model->name);
    set_text(row, "model_type", info->architecture);
    json_object_set_new(row, "stand_in", json_boolean(model->stand_in));
    set_text(row, "quantization", model->quantization);
    set_count(row, "model_size", info->weight_bytes);
    set_count(row, "model_n_params", info->parameters);
    set_count(row, "decode_bytes", info->decode_bytes);
    set_count(row, "kv_bytes_per_token", info->kv_bytes_per_token);
    set_count(row, "window", info->window);
    set_count(row, "window_bytes_per_token", info->window_bytes_per_token);
    set_count(row, "recurrent_bytes", info->recurrent_bytes);
    set_count(row, "prefill_products", info->prefill_products);
}

static void add_settings(json_t *row, const pt_setup *setup, const pt_bench *bench) {
    const pt_config *config = &setup->config;
    const pt_team *team = bench->test.trial.prefill ? &config->prefill : &config->decode;
    const pt_backend *backend = &config->backend;
    set_text(row, "engine", pt_backend_engine(backend));
    set_text(row, "kernels", backend->build[0] ? NULL : pt_tier_name(config->tier));
    set_text(row, "build", backend->build);
    set_text(row, "build_version", backend->build[0] ? setup->build.version : NULL);
    set_text(row, "devices", backend->device[0] ? backend->device : "none");
    set_text(row, "backend", pt_backend_describe(backend).text);
    json_object_set_new(row, "tuned", json_boolean(setup->tuned));
    set_count(row, "n_batch", config->batch);
    set_count(row, "n_threads", team->threads);
    set_text(row, "cpus", pt_cpu_set_format(&team->cpus).text);
    json_object_set_new(row, "cores_refused",
                        json_boolean(pt_engine_describe(bench->engine)->cores_refused));
    set_text(row, "type_k", pt_kv_type_name(config->kv_type));
    set_text(row, "type_v", pt_kv_type_name(config->kv_type));
    set_count(row, "n_gpu_layers", backend->layers);
    json_object_set_new(row, "flash_attn",
                        json_boolean(!backend->build[0] || backend->flash_attention));
}

static void add_stretch(json_t *object, const pt_stretch *stretch) {
    set_real(object, "p50_ms", stretch->p50_ms);
    set_real(object, "p95_ms", stretch->p95_ms);
    set_real(object, "watts", stretch->power.watts);
    set_real(object, "tokens_per_joule", stretch->tokens_per_joule);
    set_text(object, "power_unavailable", stretch->power.unavailable);
    json_object_set_new(object, "after", pt_sensors_json(&stretch->after));
}

static void add_latency(json_t *row, const pt_trial *trial, const pt_bench_result *result) {
    double spread = pt_samples_spread(&result->rates);
    set_real(row, "spread", result->rates.count > 1 ? spread : NAN);
    json_object_set_new(row, "unsafe_to_publish", json_boolean(spread > PT_MAX_SPREAD));
    double first_token = 1e3 * (double)trial->prefill / pt_samples_median(&result->rates);
    set_real(row, "first_token_ms", trial->prefill ? first_token : NAN);
    json_object_set_new(row, "before", pt_sensors_json(&result->before));
    add_stretch(row, &result->whole);
}

static json_t *describe_window(const pt_stretch *window) {
    json_t *object = json_pack("{sf sf}", "seconds", window->ended, "ts", window->rate);
    add_stretch(object, window);
    return object;
}

static void add_curve(json_t *row, const pt_bench *bench, const pt_bench_result *result) {
    if (result->window_count == 0)
        return;
    json_t *windows = json_array();
    for (size_t i = 0; i < result->window_count; i++)
        json_array_append_new(windows, describe_window(&result->windows[i]));
    double first = result->windows[0].rate;
    set_real(row, "sustained_ratio", result->windows[result->window_count - 1].rate / first);
    set_real(row, "rest_seconds", bench->rest_seconds);
    set_real(row, "recovered_ratio", result->recovered.rate / first);
    json_object_set_new(row, "windows", windows);
    json_object_set_new(row, "recovered", describe_window(&result->recovered));
}

static void add_costs(json_t *row, const pt_bench_model *model) {
    const pt_samples *starts = &model->cold_start.milliseconds;
    set_summary(row, "cold_start_ms", pt_samples_median, starts);
    set_real(row, "cold_start_spread", starts->count > 1 ? pt_samples_spread(starts) : NAN);
    json_object_set_new(row, "cold_start_samples_ms", pt_json_reals(starts->values, starts->count));
    set_text(row, "cold_start_kind", model->cold_start.kind);
    json_object_set_new(row, "peak_memory_bytes",
                        isnan(model->peak_bytes) ? json_null()
                                                 : json_integer(llround(model->peak_bytes)));
    set_count(row, "pressure_threads", model->pressure.threads);
    set_count(row, "pressure_bytes", model->pressure.bytes);
    set_real(row, "perplexity", NAN);
    set_real(row, "perplexity_error", NAN);
}

json_t *pt_bench_row(const pt_bench_model *model, const pt_bench *bench,
                     const pt_bench_result *result) {
    const pt_setup *setup = &model->setup;
    const pt_trial *trial = &bench->test.trial;
    const pt_topology *topology = &setup->device.topology;
    json_t *row = json_object();
    set_text(row, "version", PT_VERSION);
    set_text(row, "cpu_info", topology->clusters[topology->cluster_count - 1].core_type);
    add_model(row, &setup->model, pt_engine_describe(bench->engine));
    add_settings(row, setup, bench);
    set_text(row, "test", pt_bench_test_name(trial).text);
    set_count(row, "n_prompt", trial->prefill);
    set_count(row, "n_gen", trial->decode);
    set_count(row, "n_depth", trial->depth);
    json_object_set_new(row, "all_logits", json_boolean(trial->all_logits));
    add_times(row, &result->rates, trial->prefill + trial->decode);
    add_rates(row, &result->rates);
    add_latency(row, trial, result);
    add_curve(row, bench, result);
    add_costs(row, model);
    json_t *peers = json_array();
    for (size_t i = 0; i < bench->peer_count; i++)
        json_array_append_new(peers,
                              describe_peer(&bench->peers[i], &result->peers[i], &result->rates));
    json_object_set_new(row, "against", peers);
    return row;
}

bool pt_bench_add_perplexity(const pt_bench_scoring *scoring, const pt_notes *notes,
                             const pt_progress *progress, pt_error *error) {
    pt_model_file model;
    if (!pt_model_file_find(&model, scoring->model, progress, error))
        return false;
    if (model.stand_in)
        return true;
    pt_overrides overrides = scoring->overrides;
    overrides.context = PT_DEFAULT_CHUNK_TOKENS;
    overrides.needs_logits = true;
    overrides.backend = (pt_backend_choice){0};
    overrides.workers = (pt_rpc_workers){""};
    overrides.has_flash_attention = false;
    pt_perplexity_task task = {overrides.context, scoring->chunks, &scoring->text, NULL};
    pt_setup setup;
    pt_perplexity result;
    pt_engine *engine =
        pt_open_model(&setup, &model, &overrides, (pt_fit_leeway){0}, notes, progress, error);
    bool measured = engine && pt_measure_perplexity(engine, &task, progress, &result, error);
    pt_engine_close(engine);
    if (!measured)
        return false;
    json_t *fields = json_pack("{so so}", "perplexity", pt_json_real(result.perplexity.value),
                               "perplexity_error", pt_json_real(result.perplexity.error));
    for (size_t i = 0; i < json_array_size(scoring->rows); i++)
        json_object_update(json_array_get(scoring->rows, i), fields);
    json_object_update_new(scoring->result, fields);
    return true;
}
