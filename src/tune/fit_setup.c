#include "tune/fit_setup.h"

#include <ctype.h>
#include <stdlib.h>

#include "store/settings.h"
#include "tune/backend.h"

#define SHARE_SETTING "memory share"
enum { DEFAULT_SHARE_PERCENT = 60, K = 1024 };

static const struct {
    const char *name;
    size_t context;
} sizes[PT_FIT_SIZES] = {
    {"Auto", PT_CONTEXT_AUTO}, {"4K", 4096}, {"8K", 8192}, {"16K", 16384}, {"32K", 32768},
    {"Max", PT_CONTEXT_MAX},
};

bool pt_context_parse(const char *text, size_t *context, pt_error *error) {
    for (size_t i = 0; i < PT_FIT_SIZES; i++) {
        if (strcasecmp(text, sizes[i].name) == 0) {
            *context = sizes[i].context;
            return true;
        }
    }
    char *end;
    unsigned long long count = strtoull(text, &end, 10);
    size_t unit = strcasecmp(end, "K") == 0 ? K : 1;
    if (!isdigit((unsigned char)*text) || (*end && unit == 1) || count > PT_MAX_CONTEXT / unit)
        return PT_FAIL(error,
                       "a context is auto, max, or up to %d tokens such as 6000 or 8K, not "
                       "'%.80s'",
                       PT_MAX_CONTEXT, text);
    *context = count * unit;
    return true;
}

typedef struct setting_name {
    char text[64];
} setting_name;

static setting_name context_setting(const pt_model_file *model) {
    setting_name name;
    snprintf(name.text, sizeof name.text, "context of %s", model->identity);
    return name;
}

bool pt_fit_load_share(const char *folder, size_t *percent, pt_error *error) {
    *percent = DEFAULT_SHARE_PERCENT;
    return pt_setting_load(folder, SHARE_SETTING, 100, percent, error);
}

bool pt_fit_store_share(const char *folder, size_t percent, pt_error *error) {
    return pt_setting_save(folder, SHARE_SETTING, percent, error);
}

bool pt_fit_store_context(const pt_setup *setup, size_t context, pt_error *error) {
    return pt_setting_save(setup->folders.data.text, context_setting(&setup->model).text, context,
                           error);
}

typedef struct choices {
    size_t share_percent;
    size_t context;
} choices;

static bool load_choices(choices *chosen, const pt_setup *setup, pt_error *error) {
    chosen->context = setup->config.context;
    const char *folder = setup->folders.data.text;
    return pt_fit_load_share(folder, &chosen->share_percent, error) &&
           (chosen->context != PT_CONTEXT_AUTO ||
            pt_setting_load(folder, context_setting(&setup->model).text, PT_CONTEXT_MAX,
                            &chosen->context, error));
}

static pt_config config_for(const pt_engine *engine, const pt_setup *setup, choices chosen) {
    pt_config config = setup->config;
    config.context = chosen.context;
    if (chosen.context == PT_CONTEXT_MAX)
        config.context = pt_engine_describe(engine)->trained_context;
    if (chosen.context == PT_CONTEXT_AUTO)
        config.context =
            pt_fit_auto_context(engine, &config, setup->device.memory, chosen.share_percent);
    return config;
}

bool pt_fit_report_make(pt_fit_report *report, pt_setup *setup, pt_fit_leeway leeway,
                        pt_error *error) {
    if (setup->origin != PT_ORIGIN_FLAGS && !pt_backend_settle(setup, NULL, error))
        setup->wanted = (pt_backend){0}; // Opening it would fall back too.
    choices chosen;
    pt_engine *engine =
        load_choices(&chosen, setup, error) ? pt_backend_prepare(setup, NULL, error) : NULL;
    if (!engine)
        return false;
    pt_memory memory = setup->device.memory;
    *report = (pt_fit_report){.memory = memory,
                              .share_percent = chosen.share_percent,
                              .trained_context = pt_engine_describe(engine)->trained_context,
                              .layers = pt_engine_describe(engine)->layers,
                              .is_auto = chosen.context == PT_CONTEXT_AUTO};
    for (size_t i = 0; i < PT_FIT_SIZES; i++) {
        pt_config config =
            config_for(engine, setup, (choices){chosen.share_percent, sizes[i].context});
        report->sizes[i] =
            (struct pt_fit_size){sizes[i].name, pt_fit_estimate(engine, &config, memory)};
    }
    pt_config config = config_for(engine, setup, chosen);
    report->asked = pt_fit_estimate(engine, &config, memory);
    report->runs = pt_fit_shrink(engine, &config, memory, leeway, &report->remark, &report->remark);
    report->used = pt_fit_estimate(engine, &config, memory);
    pt_engine_close(engine);
    return true;
}

static json_t *describe_fit(const pt_fit_report *report, const char *name, const pt_fit *fit) {
    bool known = report->memory.total_bytes != 0;
    return json_pack("{s:s*, s:I, s:s, s:I, s:I, s:s?, s:b, s:b}", "name", name, "context",
                     (json_int_t)fit->context, "kv_type", pt_kv_type_name(fit->kv_type),
                     "cache_bytes", (json_int_t)fit->footprint.cache, "total_bytes",
                     (json_int_t)pt_footprint_total(fit->footprint), "verdict",
                     known ? pt_fit_verdict_name(fit->verdict) : NULL, "closing_apps_helps",
                     fit->closing_apps_helps, "beyond_training",
                     fit->context > report->trained_context);
}

json_t *pt_fit_report_json(const pt_fit_report *report, const pt_model_file *model) {
    json_t *listed = json_array();
    for (const struct pt_fit_size *size = report->sizes; size < report->sizes + PT_FIT_SIZES;
         size++)
        json_array_append_new(listed, describe_fit(report, size->name, &size->fit));
    pt_memory memory = report->memory;
    json_t *whole = describe_fit(report, NULL, &report->asked);
    json_object_update_new(
        whole,
        json_pack("{s:b, s:o, s:b, s:I, s:I, s:o, s:o, s:I, s:o, s:o, s:o}", "auto",
                  report->is_auto, "model", pt_json_text(model->name), "stand_in", model->stand_in,
                  "weight_bytes", (json_int_t)report->asked.footprint.weights, "trained_context",
                  (json_int_t)report->trained_context, "memory_bytes",
                  pt_json_count(memory.total_bytes, memory.total_bytes), "available_bytes",
                  pt_json_count(memory.available_bytes, memory.total_bytes), "share_percent",
                  (json_int_t)report->share_percent, "used",
                  report->runs ? describe_fit(report, NULL, &report->used) : json_null(), "remark",
                  pt_json_text(report->remark.message), "sizes", listed));
    return whole;
}

static bool choose_context(const pt_engine *engine, pt_setup *setup, pt_error *error) {
    choices chosen;
    if (!load_choices(&chosen, setup, error))
        return false;
    setup->config = config_for(engine, setup, chosen);
    setup->auto_context = chosen.context == PT_CONTEXT_AUTO;
    return true;
}

pt_engine *pt_fit_open(pt_setup *setup, pt_fit_leeway leeway, pt_error *change,
                       const pt_progress *progress, pt_error *error) {
    pt_engine *engine = pt_backend_prepare(setup, progress, error);
    if (engine && (!leeway.context || choose_context(engine, setup, error)) &&
        pt_fit_shrink(engine, &setup->config, setup->device.memory, leeway, change, error) &&
        pt_engine_configure(engine, &setup->config, error) &&
        pt_engine_load(engine, progress, error))
        return engine;
    pt_engine_close(engine);
    return NULL;
}
