#include "lab/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tune/samples.h"

_Static_assert((int)PT_MAX_RESULT_SAMPLES == PT_MAX_SAMPLES, "a test holds any series of samples");

json_t *pt_summarize_test(const json_t *test) {
    const json_t *list = json_object_get(test, "samples");
    pt_samples samples = {0};
    for (size_t i = 0; i < json_array_size(list); i++)
        pt_samples_add(&samples, json_number_value(json_array_get(list, i)));
    double spread = samples.count > 1 ? pt_samples_spread(&samples) : NAN;
    return json_pack("{s:f, s:f, s:o, s:b}", "mean", pt_samples_mean(&samples), "median",
                     pt_samples_median(&samples), "spread", pt_json_real(spread), "unsafe",
                     spread > PT_MAX_SPREAD);
}

// Only tokens are better when more.
double pt_row_gain(const json_t *row, const json_t *baseline, const char *figure) {
    double ratio = pt_json_number_at(row, figure) / pt_json_number_at(baseline, figure);
    return strncmp(pt_json_text_at(row, "unit"), "tokens", strlen("tokens")) == 0 ? ratio
                                                                                  : 1 / ratio;
}

static json_t *describe_row(const pt_comparand *from, const json_t *arm, const json_t *test) {
    const json_t *model = json_object_get(from->result, "model");
    json_t *row = json_pack(
        "{s:O, s:O, s:o, s:O, s:O, s:O, s:O?, s:O?, s:O?, s:O, s:O}", "test",
        json_object_get(test, "name"), "unit", json_object_get(test, "unit"), "contender",
        json_sprintf("%" PRId64 ":%s", from->number, pt_json_text_at(arm, "name")), "device",
        json_object_get(json_object_get(from->result, "device"), "name"), "engine",
        json_object_get(arm, "engine"), "model", json_object_get(model, "file"), "quantization",
        json_object_get(model, "quantization"), "offload", json_object_get(arm, "offload"),
        "foreground", json_object_get(from->result, "foreground"), "settings",
        json_object_get(arm, "settings"), "samples", json_object_get(test, "samples"));
    json_object_update_new(row, pt_summarize_test(test));
    return row;
}

// `best` holds, by test and then by contender, the best row so far.
static void enter_arm(json_t *best, const pt_comparand *from, const json_t *arm) {
    const json_t *tests = json_object_get(arm, "tests");
    for (size_t i = 0; i < json_array_size(tests); i++) {
        json_t *row = describe_row(from, arm, json_array_get(tests, i));
        json_t *rivals = pt_json_group(best, json_sprintf("%s in %s", pt_json_text_at(row, "test"),
                                                          pt_json_text_at(row, "unit")));
        const char *contender = pt_json_text_at(row, "contender");
        const json_t *holder = json_object_get(rivals, contender);
        if (!holder || pt_row_gain(row, holder, "mean") > 1)
            json_object_set(rivals, contender, row);
        json_decref(row);
    }
}

static bool enter(json_t *best, const pt_comparand *from, pt_error *error) {
    const json_t *arms = json_object_get(from->result, "arms");
    bool entered = false;
    for (size_t i = 0; i < json_array_size(arms); i++) {
        const json_t *arm = json_array_get(arms, i);
        if (pt_json_text_at(arm, "rejection") || !json_array_size(json_object_get(arm, "tests")) ||
            (from->arm && strcmp(from->arm, pt_json_text_at(arm, "name")) != 0))
            continue;
        enter_arm(best, from, arm);
        entered = true;
    }
    return entered || PT_FAIL(error, "result %" PRId64 " has no measured arm%s%.80s", from->number,
                              from->arm ? " called " : "", from->arm ? from->arm : "");
}

// `flags` holds one for each aspect and pair of values, with the set of contenders that have them.
static void flag_differences(json_t *flags, const json_t *row, const json_t *baseline) {
    static const char *const aspects[] = {"model", "quantization", "offload", "foreground"};
    for (size_t i = 0; i < PT_COUNT(aspects); i++) {
        json_t *value = json_object_get(row, aspects[i]);
        json_t *base = json_object_get(baseline, aspects[i]);
        bool unknown = json_is_null(value) || json_is_null(base);
        if (!unknown && json_equal(value, base))
            continue;
        json_t *facts = json_pack("{s:s, s:s, s:O, s:O, s:{}}", "aspect", aspects[i], "state",
                                  unknown ? "unknown" : "differs", "value", value, "baseline_value",
                                  base, "contenders");
        char *key = json_dumps(facts, 0);
        json_t *flag = pt_json_group(flags, json_string(key));
        free(key);
        json_object_update_missing_new(flag, facts);
        json_object_set_new(json_object_get(flag, "contenders"), pt_json_text_at(row, "contender"),
                            json_true());
    }
}

static json_t *list_flags(json_t *flags) {
    json_t *list = json_array();
    for (void *at = json_object_iter(flags); at; at = json_object_iter_next(flags, at)) {
        json_t *flag = json_object_iter_value(at);
        json_t *set = json_object_get(flag, "contenders");
        json_t *names = json_array();
        for (void *name = json_object_iter(set); name; name = json_object_iter_next(set, name))
            json_array_append_new(names, json_string(json_object_iter_key(name)));
        json_object_set_new(flag, "contenders", names);
        json_array_append(list, flag);
    }
    return list;
}

static json_t *first_member(json_t *object) {
    return json_object_iter_value(json_object_iter(object));
}

// A ratio that does not exist is null.
static void set_gain(json_t *row, const char *key, const json_t *baseline, const char *figure) {
    json_object_set_new(row, key,
                        pt_json_real(baseline ? pt_row_gain(row, baseline, figure) : NAN));
}

static json_t *rank(json_t *best) {
    const char *baseline_name = pt_json_text_at(first_member(first_member(best)), "contender");
    json_t *rows = json_array();
    json_t *flags = json_object();
    const char *test;
    json_t *rivals;
    json_object_foreach(best, test, rivals) {
        const json_t *baseline = json_object_get(rivals, baseline_name);
        const char *contender;
        json_t *row;
        json_object_foreach(rivals, contender, row) {
            set_gain(row, "mean_ratio", baseline, "mean");
            set_gain(row, "median_ratio", baseline, "median");
            if (baseline && row != baseline)
                flag_differences(flags, row, baseline);
            json_array_append(rows, row);
        }
    }
    json_t *comparison = json_pack("{s:s, s:o, s:o}", "baseline", baseline_name, "rows", rows,
                                   "flags", list_flags(flags));
    json_decref(flags);
    return comparison;
}

json_t *pt_compare(const pt_comparand *comparands, size_t count, pt_error *error) {
    json_t *best = json_object();
    bool entered = true;
    for (size_t i = 0; entered && i < count; i++)
        entered = enter(best, &comparands[i], error);
    json_t *comparison = entered ? rank(best) : NULL;
    if (entered && !comparison)
        pt_error_set(error, "out of memory comparing results");
    json_decref(best);
    return comparison;
}
