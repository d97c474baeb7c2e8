#include "lab/view.h"

#include <math.h>

#include "lab/compare.h"
#include "lab/published.h"
#include "lab/result_files.h"

// Ours have a count for each phase, and llama-bench has one for both.
static double threads_of(const json_t *arm, const json_t *test) {
    const json_t *settings = json_object_get(arm, "settings");
    const char *name = pt_json_text_at(test, "name");
    if (strncmp(name, "pp", 2) != 0 && strncmp(name, "tg", 2) != 0)
        return 0;
    return fmax(pt_json_number_at(settings, *name == 'p' ? "prefill_threads" : "decode_threads"),
                pt_json_number_at(settings, "n_threads"));
}

static json_t *describe_figure(const json_t *arm, const json_t *test) {
    json_t *figure =
        json_pack("{sO sO sO sO sO sO}", "test", json_object_get(test, "name"), "unit",
                  json_object_get(test, "unit"), "name", json_object_get(arm, "name"), "engine",
                  json_object_get(arm, "engine"), "settings", json_object_get(arm, "settings"),
                  "samples", json_object_get(test, "samples"));
    json_object_update_new(figure, pt_summarize_test(test));
    return figure;
}

// `figures` holds the best so far by test, then by the arm's name, then by threads.
static void enter_arm(json_t *figures, const json_t *arm) {
    const json_t *tests = json_object_get(arm, "tests");
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        json_t *names =
            pt_json_group(figures, json_sprintf("%s in %s", pt_json_text_at(test, "name"),
                                                pt_json_text_at(test, "unit")));
        json_t *points = pt_json_group(names, json_incref(json_object_get(arm, "name")));
        double threads = fmin(threads_of(arm, test), PT_MAX_THREADS);
        char key[8];
        snprintf(key, sizeof key, "%.0f", threads > 0 ? threads : 0);
        json_t *figure = describe_figure(arm, test);
        const json_t *holder = json_object_get(points, key);
        if (figure && (!holder || pt_row_gain(figure, holder, "mean") > 1))
            json_object_set(points, key, figure);
        json_decref(figure);
    }
}

static json_t *best_of(json_t *points) {
    json_t *best = NULL;
    const char *threads;
    json_t *point;
    json_object_foreach(points, threads, point) {
        if (!best || pt_row_gain(point, best, "mean") > 1)
            best = point;
    }
    return best;
}

// From the worst up, so that each step is what one contender adds to the one before.
static json_t *make_rungs(json_t *names) {
    json_t *rungs = json_array();
    const char *name;
    json_t *points;
    json_object_foreach(names, name, points) {
        json_t *rung = best_of(points);
        size_t place = json_array_size(rungs);
        while (rung && place && pt_row_gain(rung, json_array_get(rungs, place - 1), "mean") < 1)
            place--;
        json_array_insert_new(rungs, place, json_copy(rung));
    }
    for (size_t i = 0; i < json_array_size(rungs); i++) {
        json_t *rung = json_array_get(rungs, i);
        json_object_set_new(rung, "gain",
                            pt_json_real(pt_row_gain(rung, json_array_get(rungs, 0), "mean")));
        json_object_set_new(
            rung, "step",
            pt_json_real(i ? pt_row_gain(rung, json_array_get(rungs, i - 1), "mean") : NAN));
    }
    return rungs;
}

static json_t *make_points(const json_t *by_threads) {
    json_t *points = json_array();
    for (int threads = 1; threads <= PT_MAX_THREADS; threads++) {
        char key[8];
        snprintf(key, sizeof key, "%d", threads);
        json_t *point = json_object_get(by_threads, key);
        if (json_object_set_new(point, "threads", json_integer(threads)) == 0)
            json_array_append(points, point);
    }
    return points;
}

// One point is no curve.
static json_t *make_curves(json_t *names) {
    json_t *curves = json_array();
    const char *name;
    json_t *points;
    json_object_foreach(names, name, points) {
        if (json_object_size(points) > 1)
            json_array_append_new(
                curves, json_pack("{ss so}", "name", name, "points", make_points(points)));
    }
    return curves;
}

static void add_charts(json_t *entry, json_t *names) {
    json_t *rungs = make_rungs(names);
    json_t *curves = make_curves(names);
    json_t *test = json_object_get(json_array_get(rungs, 0), "test");
    json_t *unit = json_object_get(json_array_get(rungs, 0), "unit");
    if (json_array_size(curves))
        json_array_append_new(
            json_object_get(entry, "scaling"),
            json_pack("{sO sO sO}", "test", test, "unit", unit, "curves", curves));
    json_decref(curves);
    json_array_append_new(json_object_get(entry, "ladders"),
                          json_pack("{sO sO so}", "test", test, "unit", unit, "rungs", rungs));
}

// It copies only members that pt_result_check has seen, since an imported file may have any others.
static json_t *describe(const json_t *result) {
    const json_t *model = json_object_get(result, "model");
    json_t *entry = json_pack(
        "{sO sO sO s{sO} s{sO sO? sb} s[] s[]}", "time", json_object_get(result, "time"), "kind",
        json_object_get(result, "kind"), "program", json_object_get(result, "program"), "device",
        "name", json_object_get(json_object_get(result, "device"), "name"), "model", "file",
        json_object_get(model, "file"), "quantization", json_object_get(model, "quantization"),
        "stand_in", json_is_true(json_object_get(model, "stand_in")), "ladders", "scaling");
    json_t *figures = json_object();
    const json_t *arms = json_object_get(result, "arms");
    for (size_t i = 0; i < json_array_size(arms); i++)
        if (!pt_json_text_at(json_array_get(arms, i), "rejection"))
            enter_arm(figures, json_array_get(arms, i));
    const char *test;
    json_t *names;
    json_object_foreach(figures, test, names) {
        add_charts(entry, names);
    }
    json_decref(figures);
    return entry;
}

typedef struct viewing {
    json_t *entries;
    pt_device_key device;
    bool for_export;
} viewing;

static bool add_result(void *context, int64_t number, json_t *result, pt_error *error) {
    const viewing *view = context;
    json_t *entry = describe(result);
    pt_span device = pt_json_span_at(json_object_get(result, "device"), "name");
    json_object_update_new(
        entry, json_pack("{sI sb ss*}", "number", (json_int_t)number, "local",
                         pt_span_is(device, view->device.text), "file",
                         view->for_export ? pt_result_file_name_of(result, number).text : NULL));
    return json_array_insert_new(view->entries, 0, entry) == 0 ||
           PT_FAIL(error, "out of memory listing results");
}

static json_t *describe_published(void) {
    json_t *results = pt_published_results();
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        json_t *entry = describe(result);
        json_object_set(entry, "credit", json_object_get(result, "credit"));
        json_object_set(entry, "source", json_object_get(result, "source"));
        json_array_set_new(results, i, entry);
    }
    return results;
}

json_t *pt_lab_view(const pt_database *database, bool for_export, pt_error *error) {
    pt_device device;
    if (!pt_device_detect(&device, NULL, error))
        return NULL;
    viewing view = {json_array(), pt_device_identify(&device), for_export};
    if (!pt_results_visit(database, add_result, &view, error)) {
        json_decref(view.entries);
        return NULL;
    }
    return pt_json_made(
        json_pack("{so so}", "results", view.entries, "published", describe_published()), error);
}
