#include "tune/models_report.h"

#include <math.h>

#include "engine/native/outline.h"
#include "gguf/stand_in/stand_in.h"
#include "store/library/catalog.h"
#include "store/library/model_name.h"
#include "store/library/staging.h"
#include "store/library/storage.h"
#include "tune/fit.h"
#include "tune/forecast.h"
#include "tune/plan.h"

enum { MOST_RECOMMENDED_BYTES = 1000 * 1000 * 1000, LEAST_RECOMMENDED_RATE = 10 };

typedef struct here {
    pt_device device;
    pt_forecast forecast;
    const json_t *library;
} here;

typedef struct estimate {
    uint64_t size;
    uint64_t download_size;
    pt_fit fit;
    double rate;
} estimate;

// Auto takes a longer context only where that Fits, so its shortest has the verdict of `fit`.
static bool estimate_native(const here *on, const pt_model_plan *shape,
                            const pt_catalog_variant *variant, estimate *found, pt_error *error) {
    const pt_type_mix *mix = pt_type_mix_find(pt_span_of(variant->quantization), error);
    pt_engine *engine = mix ? pt_native_engine_outline(shape, mix, error) : NULL;
    if (!engine)
        return false;
    const pt_engine_info *info = pt_engine_describe(engine);
    pt_config config = pt_default_config(&on->device);
    config.context = pt_fit_auto_context(engine, &config, on->device.memory, 0);
    found->fit = pt_fit_estimate(engine, &config, on->device.memory);
    found->rate = pt_forecast_rate(&on->forecast, info->decode_bytes);
    found->size = found->download_size = variant->size ? variant->size : info->weight_bytes;
    pt_engine_close(engine);
    return true;
}

static bool make_estimate(const here *on, const pt_catalog_model *model, const pt_model_plan *shape,
                          const pt_catalog_variant *variant, estimate *found, pt_error *error) {
    const pt_type_mix *published = pt_type_mix_find(pt_span_of("BF16"), error);
    return estimate_native(on, shape, variant, found, error) &&
           (model->file_stem || pt_type_mix_bytes(published, shape, &found->download_size, error));
}

static bool is_installed(const here *on, const char *name) {
    for (size_t i = 0; i < json_array_size(on->library); i++) {
        const json_t *model = json_array_get(on->library, i);
        if (pt_model_name_matches(pt_json_span_at(model, "name"), pt_span_of(name)) &&
            !json_is_true(json_object_get(model, "stand_in")))
            return true;
    }
    return false;
}

static json_t *describe_variant(const here *on, const pt_catalog_model *model,
                                const pt_catalog_variant *variant, const estimate *found) {
    char name[NAME_MAX];
    snprintf(name, sizeof name, "%s:%s", model->name, variant->quantization);
    const pt_fit *fit = &found->fit;
    return json_pack("{ss ss sb ss sb sI sb sI s{ss? sI sI sb} so}", "name", name, "quantization",
                     variant->quantization, "default", variant == model->variants, "trade_off",
                     pt_catalog_trade_off(variant), "installed", is_installed(on, name), "size",
                     (json_int_t)found->size, "size_is_approximate", variant->size == 0,
                     "download_size", (json_int_t)found->download_size, "fit", "verdict",
                     on->device.memory.total_bytes ? pt_fit_verdict_name(fit->verdict) : NULL,
                     "total_bytes", (json_int_t)pt_footprint_total(fit->footprint), "context",
                     (json_int_t)fit->context, "closing_apps_helps", fit->closing_apps_helps,
                     "predicted_tokens_per_second", pt_json_real(round(found->rate * 10) / 10));
}

static json_t *describe_model(const here *on, const pt_catalog_model *model, pt_error *error) {
    const pt_stand_in_shape *shape = pt_stand_in_find(pt_span_of(model->name), error);
    if (!shape)
        return NULL;
    json_t *variants = json_array();
    for (size_t i = 0; i < PT_MAX_VARIANTS && model->variants[i].quantization; i++) {
        estimate found;
        if (!make_estimate(on, model, &shape->model, &model->variants[i], &found, error)) {
            json_decref(variants);
            return NULL;
        }
        json_array_append_new(variants, describe_variant(on, model, &model->variants[i], &found));
    }
    return json_pack("{ss ss ss ss ss sb so}", "name", model->name, "title", model->title,
                     "architecture", model->architecture, "licence", model->licence, "repository",
                     model->repository, "converted", !model->file_stem, "variants", variants);
}

// The largest that Fits, is a short download and writes faster than one reads; else the smallest
// that Fits. Each model counts with its default variant.
static json_t *recommend(const json_t *catalog) {
    const json_t *best = NULL;
    double best_merit = -INFINITY;
    for (size_t i = 0; i < json_array_size(catalog); i++) {
        const json_t *model = json_array_get(catalog, i);
        const json_t *variant = json_array_get(json_object_get(model, "variants"), 0);
        if (!pt_span_is(pt_json_span_at(json_object_get(variant, "fit"), "verdict"),
                        pt_fit_verdict_name(PT_FITS)))
            continue;
        double size = pt_json_number_at(variant, "size");
        bool is_pleasant =
            size <= MOST_RECOMMENDED_BYTES &&
            pt_json_number_at(variant, "predicted_tokens_per_second") >= LEAST_RECOMMENDED_RATE;
        double merit = is_pleasant ? size : -size;
        if (merit > best_merit) {
            best = variant;
            best_merit = merit;
        }
    }
    return pt_json_text(pt_json_text_at(best, "name"));
}

static bool add(json_t *report, const char *key, json_t *value) {
    return json_object_set_new(report, key, value) == 0;
}

static bool add_catalog(json_t *report, pt_error *error) {
    here on = {.library = json_object_get(report, "library")};
    json_t *catalog = json_array();
    bool added = add(report, "catalog", catalog) && pt_device_detect(&on.device, NULL, error) &&
                 pt_forecast_load(&on.forecast, &on.device, error) &&
                 add(report, "predicted_from", pt_json_text(pt_forecast_basis(&on.forecast)));
    for (size_t i = 0; added && pt_catalog_at(i); i++)
        added = json_array_append_new(catalog, describe_model(&on, pt_catalog_at(i), error)) == 0;
    pt_forecast_free(&on.forecast);
    return added && add(report, "recommended", recommend(catalog));
}

json_t *pt_models_report(pt_error *error) {
    json_t *report = json_object();
    pt_error_set(error, "out of memory"); // Jansson gives no other reason.
    if (add(report, "library", pt_library_list(error)) &&
        add(report, "unusable", pt_library_list_unusable(error)) &&
        add(report, "unfinished", pt_staging_list(error)) &&
        add(report, "storage", pt_storage_report(error)) && add_catalog(report, error))
        return report;
    json_decref(report);
    return NULL;
}
