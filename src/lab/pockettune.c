#include "lab/pockettune.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tune/bench.h"

// The fields of a llama-bench row that say how it ran.
static const char *const setting_names[] = {
    "build_commit",
    "backends",
    "gpu_info",
    "devices",
    "n_threads",
    "cpu_mask",
    "cpu_strict",
    "poll",
    "n_batch",
    "n_ubatch",
    "type_k",
    "type_v",
    "flash_attn",
    "n_gpu_layers",
    "n_cpu_moe",
    "split_mode",
    "main_gpu",
    "tensor_split",
    "tensor_buft_overrides",
    "no_kv_offload",
    "no_op_offload",
    "no_host",
    "use_mmap",
    "use_direct_io",
    "embeddings",
    "fit_target",
    "fit_min_ctx",
};

static const char *text_at(const json_t *object, const char *key) {
    return pt_json_span_at(object, key).data;
}

// "llama 1B Q4_0", "llama 1B Q4_K - Medium" or "llama 1B IQ4_NL - 4.5 bpw".
static json_t *quantization_of(const char *model_type) {
    const char *remark = strstr(model_type, " - ");
    const char *end = remark ? remark : strchr(model_type, '\0');
    const char *space = memrchr(model_type, ' ', (size_t)(end - model_type));
    if (!space || !strchr("BFIQ", space[1]) || space + 1 == end)
        return json_null();
    const char *size = remark && remark[3] && strchr("SML", remark[3]) ? remark + 3 : "";
    return json_sprintf("%.*s%s%.1s", (int)(end - space - 1), space + 1, *size ? "_" : "", size);
}

static const char *offload_of(const json_t *row, char *text, size_t size) {
    const char *backends = text_at(row, "backends");
    const json_t *layers = json_object_get(row, "n_gpu_layers");
    if (strcmp(backends, "CPU") == 0)
        return "none";
    if (!*backends || !json_is_number(layers))
        return NULL;
    if (json_number_value(layers) == 0)
        return "none";
    if (json_number_value(layers) < 0)
        snprintf(text, size, "all layers on %s", backends);
    else
        snprintf(text, size, "%.0f layers on %s", json_number_value(layers), backends);
    return text;
}

static json_t *conditions_of(const json_t *battery) {
    return json_pack("{s:O*, s:O*}", "battery_percent", json_object_get(battery, "level_pct"),
                     "battery_celsius", json_object_get(battery, "temperature_c"));
}

static json_t *settings_of(const json_t *row) {
    json_t *settings = json_object();
    for (size_t i = 0; i < PT_COUNT(setting_names); i++)
        json_object_set(settings, setting_names[i], json_object_get(row, setting_names[i]));
    return settings;
}

// The rows of one build and settings share an arm. The build's arms start at `first`.
static json_t *arm_for(json_t *result, size_t first, const char *build, const json_t *run,
                       const json_t *row) {
    json_t *settings = settings_of(row);
    const json_t *arms = json_object_get(result, "arms");
    for (size_t i = first; i < json_array_size(arms); i++) {
        if (json_equal(json_object_get(json_array_get(arms, i), "settings"), settings)) {
            json_decref(settings);
            return json_array_get(arms, i);
        }
    }
    char offload[128];
    json_t *arm = pt_result_add_peer_arm(result, build, "llama.cpp",
                                         offload_of(row, offload, sizeof offload), settings);
    pt_result_set_conditions(arm, conditions_of(json_object_get(run, "battery_before")),
                             conditions_of(json_object_get(run, "battery_after")));
    return arm;
}

static bool add_test(json_t *arm, const json_t *row, pt_error *error) {
    static const char *const keys[] = {"n_prompt", "n_gen", "n_depth"};
    size_t counts[PT_COUNT(keys)];
    for (size_t i = 0; i < PT_COUNT(keys); i++) {
        double count = pt_json_number_at(row, keys[i]);
        if (count < 0 || count > PT_MAX_CONTEXT)
            return PT_FAIL(error, "\"%s\" is %g, not from 0 to %d", keys[i], count, PT_MAX_CONTEXT);
        counts[i] = (size_t)count;
    }
    json_t *samples = json_object_get(row, "samples_ts");
    if (!counts[0] == !counts[1] || json_array_size(samples) == 0)
        return PT_FAIL(error, "a row needs \"samples_ts\", and either \"n_prompt\" or \"n_gen\"");
    pt_test_name name = pt_bench_test_name(
        &(pt_trial){.prefill = counts[0], .decode = counts[1], .depth = counts[2]});
    json_array_append_new(
        json_object_get(arm, "tests"),
        json_pack("{s:s, s:s, s:O}", "name", name.text, "unit", PT_UNIT_RATE, "samples", samples));
    return true;
}

static bool add_run(json_t *result, const char *build, const json_t *run, pt_error *error) {
    const json_t *rows = json_object_get(run, "rows");
    size_t first = json_array_size(json_object_get(result, "arms"));
    if (json_array_size(rows) == 0 || first + json_array_size(rows) > PT_MAX_RESULT_ARMS)
        return PT_FAIL(error, "\"rows\" must be a list of 1 to %zu items",
                       PT_MAX_RESULT_ARMS - first);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!add_test(arm_for(result, first, build, run, row), row, error))
            return false;
    }
    return true;
}

static json_t *convert_device(const json_t *device) {
    const char *maker = text_at(device, "manufacturer");
    double kilobytes = pt_json_number_at(device, "mem_total_kb");
    return json_pack(
        "{s:o, s:o, s:O*, s:O*, s:O*, s:o*}", "name",
        json_sprintf("%s%s%s", maker, *maker ? " " : "", text_at(device, "model")), "chip",
        pt_json_text(text_at(device, "soc")), "android", json_object_get(device, "android"),
        "features", json_object_get(device, "cpu_features"), "max_khz",
        json_object_get(device, "cpu_max_khz"), "memory_bytes",
        kilobytes > 0 && kilobytes < 1e12 ? json_integer((json_int_t)kilobytes * 1024) : NULL);
}

// All rows are of one model, so the first row's label is the file's.
static json_t *convert_model(const json_t *model, json_t *runs) {
    const json_t *rows = json_object_get(json_object_iter_value(json_object_iter(runs)), "rows");
    return json_pack("{s:O?, s:o, s:O*, s:b}", "file", json_object_get(model, "file"),
                     "quantization",
                     quantization_of(text_at(json_array_get(rows, 0), "model_type")), "size_bytes",
                     json_object_get(model, "size_bytes"), "stand_in", false);
}

static json_t *convert_time(const char *at) {
    if (strlen(at) != strlen("20260712T115543Z"))
        return NULL;
    return json_sprintf("%.4s-%.2s-%.5s:%.2s:%s", at, at + 4, at + 6, at + 11, at + 13);
}

json_t *pt_pockettune_convert(json_t *file, pt_error *error) {
    json_t *runs = json_object_get(file, "runs");
    json_t *time = convert_time(text_at(file, "timestamp_utc"));
    if (!time || json_object_size(runs) == 0) {
        pt_error_set(error, time ? "\"runs\" must be an object with a member for each build"
                                 : "\"timestamp_utc\" must be like 20260712T115543Z");
        json_decref(time);
        return NULL;
    }
    json_t *result = json_pack(
        "{s:s, s:s, s:s, s:o, s:o, s:o, s:n, s:n, s:n, s:O*, s:[]}", "schema", PT_RESULT_SCHEMA,
        "kind", "bench", "program", "PocketTune", "time", time, "device",
        convert_device(json_object_get(file, "device")), "model",
        convert_model(json_object_get(file, "model"), runs), "foreground", "before", "after",
        "cooldown_seconds", json_object_get(json_object_get(file, "params"), "cooldown_s"), "arms");
    const char *build;
    json_t *run;
    json_object_foreach(runs, build, run) {
        if (!add_run(result, build, run, error)) {
            pt_error_prefix(error, "the run '%.80s'", build);
            json_decref(result);
            return NULL;
        }
    }
    return result;
}
