#include "cli/lab_output.h"

#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "lab/compare.h"

typedef struct phrase {
    char text[2048];
} phrase;

static phrase value_at(const json_t *object, const char *key) {
    const json_t *value = pt_json_member(object, key);
    phrase said = {"unknown"};
    if (!value)
        return said;
    char *dump = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    const char *text = json_is_string(value) ? json_string_value(value) : dump;
    snprintf(said.text, sizeof said.text, "%s", text ? text : "");
    free(dump);
    return said;
}

static phrase model_of(const json_t *result) {
    const json_t *model = json_object_get(result, "model");
    phrase said;
    snprintf(said.text, sizeof said.text, "%.300s (%.40s%s)", pt_json_text_at(model, "file"),
             value_at(model, "quantization").text,
             json_is_true(json_object_get(model, "stand_in")) ? ", stand-in" : "");
    return said;
}

static const char *device_of(const json_t *result) {
    return pt_json_text_at(json_object_get(result, "device"), "name");
}

void cli_lab_print_listing(const json_t *listing) {
    cli_line("%6s  %-20s  %-5s  %-14s  %-20s  model", "number", "time", "kind", "program",
             "device");
    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *result = json_array_get(listing, i);
        cli_line("%6.0f  %-20s  %-5s  %-14s  %-20s  %s", pt_json_number_at(result, "number"),
                 pt_json_text_at(result, "time"), pt_json_text_at(result, "kind"),
                 pt_json_text_at(result, "program"), device_of(result), model_of(result).text);
    }
}

// Prints nothing for a member that is absent or null.
static void print_member(const char *indent, const json_t *object, const char *key) {
    if (pt_json_member(object, key))
        cli_line("%s%s: %s", indent, key, value_at(object, key).text);
}

// A dash for null.
static phrase figure_at(const json_t *object, const char *key, double scale, int decimals,
                        char unit) {
    phrase said = {"-"};
    if (json_is_number(json_object_get(object, key)))
        snprintf(said.text, sizeof said.text, "%.*f%c", decimals,
                 scale * pt_json_number_at(object, key), unit);
    return said;
}

static phrase ratio_at(const json_t *row, const char *key) {
    return figure_at(row, key, 1, 2, 'x');
}

static phrase spread_of(const json_t *summary) {
    return figure_at(summary, "spread", 100, 0, '%');
}

static const char *warning_for(const json_t *summary) {
    return json_is_true(json_object_get(summary, "unsafe")) ? " (unsafe to publish)" : "";
}

static void print_arm(const json_t *arm) {
    putchar('\n');
    cli_line("%s: %s engine, offload %s", pt_json_text_at(arm, "name"),
             pt_json_text_at(arm, "engine"), value_at(arm, "offload").text);
    print_member("  ", arm, "settings");
    print_member("  ", arm, "before");
    print_member("  ", arm, "after");
    print_member("  ", arm, "rejection");
    const json_t *tests = json_object_get(arm, "tests");
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        json_t *summary = pt_summarize_test(test);
        cli_line("  %s: median %.2f %s, spread %s%s, of %s", pt_json_text_at(test, "name"),
                 pt_json_number_at(summary, "median"), pt_json_text_at(test, "unit"),
                 spread_of(summary).text, warning_for(summary), value_at(test, "samples").text);
        json_decref(summary);
    }
}

void cli_lab_print_result(const json_t *result) {
    cli_line("%s by %s at %s", pt_json_text_at(result, "kind"), pt_json_text_at(result, "program"),
             pt_json_text_at(result, "time"));
    cli_line("device: %s", device_of(result));
    print_member("", json_object_get(result, "device"), "chip");
    cli_line("model: %s", model_of(result).text);
    cli_line("foreground: %s", value_at(result, "foreground").text);
    print_member("", result, "before");
    print_member("", result, "after");
    const json_t *arms = json_object_get(result, "arms");
    for (size_t i = 0; i < json_array_size(arms); i++)
        print_arm(json_array_get(arms, i));
}

static bool same_at(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static void print_row(const json_t *row, const json_t *previous) {
    if (!same_at(row, previous, "test") || !same_at(row, previous, "unit")) {
        putchar('\n');
        cli_line("%s, in %s", pt_json_text_at(row, "test"), pt_json_text_at(row, "unit"));
        cli_line("  %-24s %9s %7s %9s %7s %6s  on", "contender", "mean", "gain", "median", "gain",
                 "spread");
    }
    cli_line("  %-24s %9.2f %7s %9.2f %7s %6s  %s, %s%s", pt_json_text_at(row, "contender"),
             pt_json_number_at(row, "mean"), ratio_at(row, "mean_ratio").text,
             pt_json_number_at(row, "median"), ratio_at(row, "median_ratio").text,
             spread_of(row).text, pt_json_text_at(row, "device"), pt_json_text_at(row, "engine"),
             warning_for(row));
}

static void print_flag(const json_t *flag) {
    bool differs = strcmp(pt_json_text_at(flag, "state"), "differs") == 0;
    cli_line("%s: %s is %s for the baseline, and %s for %s",
             differs ? "Not like for like" : "May not be like for like",
             pt_json_text_at(flag, "aspect"), value_at(flag, "baseline_value").text,
             value_at(flag, "value").text, value_at(flag, "contenders").text);
}

void cli_lab_print_comparison(const json_t *comparison) {
    cli_line("Each contender at its best settings, against %s.",
             pt_json_text_at(comparison, "baseline"));
    const json_t *rows = json_object_get(comparison, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), i ? json_array_get(rows, i - 1) : NULL);
    const json_t *flags = json_object_get(comparison, "flags");
    if (json_array_size(flags))
        putchar('\n');
    for (size_t i = 0; i < json_array_size(flags); i++)
        print_flag(json_array_get(flags, i));
}
