#include "store/result.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "device/foreground.h"

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%SZ"

static json_t *describe_device(const pt_device *device) {
    const pt_topology *topology = &device->topology;
    json_t *clusters = json_array();
    for (size_t i = 0; i < topology->cluster_count; i++) {
        const pt_cluster *cluster = &topology->clusters[i];
        json_array_append_new(clusters, json_pack("{s:o, s:s, s:I}", "core_type",
                                                  pt_json_text(cluster->core_type), "cpus",
                                                  pt_cpu_set_format(&cluster->cpus).text, "max_khz",
                                                  (json_int_t)cluster->max_khz));
    }
    return json_pack("{s:o, s:o, s:o, s:I}", "name", pt_json_text(pt_device_identify(device).text),
                     "clusters", clusters, "features", pt_features_json(device->features),
                     "memory_bytes", (json_int_t)device->memory.total_bytes);
}

static json_t *describe_model(const pt_model_file *model) {
    return json_pack("{s:o, s:o, s:I, s:I, s:b}", "file", pt_json_text(pt_last_part(model->name)),
                     "quantization", pt_json_text(model->quantization), "size_bytes",
                     (json_int_t)model->size, "decode_bytes", (json_int_t)model->decode_bytes,
                     "stand_in", model->stand_in);
}

json_t *pt_result_create(const char *kind, const pt_device *device, const pt_model_file *model) {
    char now[32];
    struct tm parts;
    strftime(now, sizeof now, TIME_FORMAT, gmtime_r(&(time_t){time(NULL)}, &parts));
    return json_pack("{s:s, s:s, s:s, s:s, s:o, s:o, s:o, s:n, s:n, s:[]}", "schema",
                     PT_RESULT_SCHEMA, "kind", kind, "program", "palmtune " PT_VERSION, "time", now,
                     "device", describe_device(device), "model", describe_model(model),
                     "foreground", pt_foreground_json(NULL), "before", "after", "arms");
}

void pt_result_set_conditions(json_t *result, json_t *before, json_t *after) {
    json_object_set_new(result, "before", before ? before : json_null());
    json_object_set_new(result, "after", after ? after : json_null());
}

static json_t *append(json_t *parent, const char *list, json_t *item) {
    return json_array_append_new(json_object_get(parent, list), item) == 0 ? item : NULL;
}

json_t *pt_result_add_peer_arm(json_t *result, const char *name, const char *engine,
                               const char *offload, json_t *settings) {
    return append(result, "arms",
                  json_pack("{s:o, s:o, s:o, s:o, s:[]}", "name", pt_json_text(name), "engine",
                            pt_json_text(engine), "offload", pt_json_text(offload), "settings",
                            settings, "tests"));
}

json_t *pt_result_settings(const pt_config *config) {
    const pt_backend *backend = &config->backend;
    json_t *settings =
        backend->build[0]
            ? json_pack("{s:o, s:o, s:I, s:b}", "build", pt_json_text(backend->build), "device",
                        pt_json_text(backend->device), "layers", (json_int_t)backend->layers,
                        "flash_attention", backend->flash_attention)
            : json_pack("{s:s}", "kernels", pt_tier_name(config->tier));
    json_object_update_new(
        settings, json_pack("{s:s, s:I, s:s, s:I, s:s, s:I, s:I}", "kv_type",
                            pt_kv_type_name(config->kv_type), "prefill_threads",
                            (json_int_t)config->prefill.threads, "prefill_cpus",
                            pt_cpu_set_format(&config->prefill.cpus).text, "decode_threads",
                            (json_int_t)config->decode.threads, "decode_cpus",
                            pt_cpu_set_format(&config->decode.cpus).text, "batch",
                            (json_int_t)config->batch, "context", (json_int_t)config->context));
    return settings;
}

json_t *pt_result_add_arm(json_t *result, const char *name, const pt_config *config) {
    return pt_result_add_peer_arm(result, name, pt_backend_engine(&config->backend),
                                  pt_backend_offload(&config->backend).text,
                                  pt_result_settings(config));
}

json_t *pt_result_add_test(json_t *arm, const char *name, const char *unit, const double *samples,
                           size_t count) {
    if (count == 0)
        return NULL;
    return append(arm, "tests",
                  json_pack("{s:s, s:s, s:o}", "name", name, "unit", unit, "samples",
                            pt_json_reals(samples, count)));
}

enum {
    TEXT = 1 << JSON_STRING,
    OBJECT = 1 << JSON_OBJECT,
    BOOLEAN = 1 << JSON_TRUE | 1 << JSON_FALSE,
    OR_NULL = 1 << JSON_NULL,
};

static bool has(const json_t *object, const char *key, unsigned types, pt_error *error) {
    const json_t *member = json_object_get(object, key);
    if (types >> (member ? json_typeof(member) : JSON_NULL) & 1)
        return true;
    const char *wanted = types & TEXT ? "a text" : types & OBJECT ? "an object" : "true, false";
    return PT_FAIL(error, "\"%s\" must be %s%s", key, wanted, types & OR_NULL ? " or null" : "");
}

static bool part_has(const json_t *object, const char *part, const char *key, unsigned types,
                     pt_error *error) {
    if (has(json_object_get(object, part), key, types, error))
        return true;
    pt_error_prefix(error, "%s", part);
    return false;
}

static bool has_list(const json_t *object, const char *key, size_t least, size_t most,
                     bool (*check_item)(const json_t *item, pt_error *error), pt_error *error) {
    const json_t *list = json_object_get(object, key);
    size_t count = json_array_size(list);
    if (!json_is_array(list) || count < least || count > most)
        return PT_FAIL(error, "\"%s\" must be a list of %zu to %zu items", key, least, most);
    for (size_t i = 0; i < count; i++) {
        if (!check_item(json_array_get(list, i), error)) {
            pt_error_prefix(error, "%s[%zu]", key, i);
            return false;
        }
    }
    return true;
}

static bool check_sample(const json_t *sample, pt_error *error) {
    double value = json_number_value(sample);
    return (json_is_number(sample) && value >= 0 && value <= 1e15) ||
           PT_FAIL(error, "a sample must be a number from 0 to 1e15");
}

static bool check_test(const json_t *test, pt_error *error) {
    return has(test, "name", TEXT, error) && has(test, "unit", TEXT, error) &&
           has_list(test, "samples", 1, PT_MAX_RESULT_SAMPLES, check_sample, error);
}

static bool check_conditions(const json_t *owner, pt_error *error) {
    return has(owner, "before", OBJECT | OR_NULL, error) &&
           has(owner, "after", OBJECT | OR_NULL, error);
}

static bool check_arm(const json_t *arm, pt_error *error) {
    return has(arm, "name", TEXT, error) && has(arm, "engine", TEXT, error) &&
           has(arm, "offload", TEXT | OR_NULL, error) && has(arm, "settings", OBJECT, error) &&
           check_conditions(arm, error) &&
           has_list(arm, "tests", 0, PT_MAX_RESULT_TESTS, check_test, error);
}

static bool check_time(const char *text, pt_error *error) {
    struct tm parts = {0};
    char again[32];
    return (strptime(text, TIME_FORMAT, &parts) &&
            strftime(again, sizeof again, TIME_FORMAT, &parts) && strcmp(text, again) == 0) ||
           PT_FAIL(error, "the time is '%.40s', and must be like 2026-07-12T11:55:43Z", text);
}

bool pt_result_check(const json_t *result, pt_error *error) {
    if (!has(result, "schema", TEXT, error))
        return false;
    const char *schema = pt_json_text_at(result, "schema");
    if (strcmp(schema, PT_RESULT_SCHEMA) != 0)
        return PT_FAIL(error, "the schema is '%.80s', not " PT_RESULT_SCHEMA, schema);
    return has(result, "kind", TEXT, error) && has(result, "program", TEXT, error) &&
           has(result, "time", TEXT, error) && check_time(pt_json_text_at(result, "time"), error) &&
           part_has(result, "device", "name", TEXT, error) &&
           part_has(result, "model", "file", TEXT, error) &&
           part_has(result, "model", "quantization", TEXT | OR_NULL, error) &&
           has(result, "foreground", BOOLEAN | OR_NULL, error) && check_conditions(result, error) &&
           has_list(result, "arms", 1, PT_MAX_RESULT_ARMS, check_arm, error);
}

// A folder's name may hold spaces, so all goes from the first slash that starts a word to the last.
static void drop_folders_in_text(json_t *value) {
    const char *text = json_string_value(value);
    for (const char *slash = strchr(text, '/'); slash; slash = strchr(slash + 1, '/')) {
        if ((slash == text || strchr(" '\"(=", slash[-1])) && slash[1] != ' ') {
            json_t *cut = json_sprintf("%.*s%s", (int)(slash - text), text, strrchr(text, '/') + 1);
            json_string_set(value, cut ? json_string_value(cut) : "");
            json_decref(cut);
            return;
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth of what it parses.
void pt_result_drop_folders(json_t *result) {
    if (json_is_string(result))
        drop_folders_in_text(result);
    for (size_t i = 0; i < json_array_size(result); i++)
        pt_result_drop_folders(json_array_get(result, i));
    for (void *at = json_object_iter(result); at; at = json_object_iter_next(result, at))
        pt_result_drop_folders(json_object_iter_value(at));
}
