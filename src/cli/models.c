#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "store/library/library.h"
#include "tune/models_report.h"

static const char *text(const json_t *object, const char *key) {
    return pt_json_span_at(object, key).data;
}

static bool is(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static const json_t *item(const json_t *object, const char *list, size_t index) {
    return json_array_get(json_object_get(object, list), index);
}

static double megabytes(const json_t *object, const char *key) {
    return pt_json_number_at(object, key) / 1e6;
}

static void print_library(const json_t *report) {
    const json_t *storage = json_object_get(report, "storage");
    const json_t *model;
    cli_line("Library, in %s", text(storage, "folder"));
    if (!item(report, "library", 0))
        puts("  No model yet: 'palmtune pull NAME' gets one.");
    for (size_t i = 0; (model = item(report, "library", i)); i++)
        cli_line("  %-36s %6.0f MB  %s%s%s", text(model, "name"), megabytes(model, "size"),
                 text(model, "architecture"), is(model, "default") ? ", the default" : "",
                 is(model, "stand_in") ? ", a stand-in with random weights" : "");
    for (size_t i = 0; (model = item(report, "unfinished", i)); i++)
        cli_line("  %-36s %6.0f MB  unfinished: pull it again to go on", text(model, "name"),
                 megabytes(model, "size"));
    for (size_t i = 0; (model = item(report, "unusable", i)); i++)
        cli_line("  %-36s %6.0f MB  unusable: %s", text(model, "name"), megabytes(model, "size"),
                 text(model, "problem"));
    printf("\nStorage: %.0f MB in use, of which %.0f MB are models and %.0f MB packed weights",
           megabytes(storage, "total"), megabytes(storage, "models"), megabytes(storage, "packed"));
    if (pt_json_member(storage, "free"))
        printf("; %.0f MB free", megabytes(storage, "free"));
    puts(".");
}

static void print_variant(const json_t *model, const json_t *variant) {
    const json_t *fit = json_object_get(variant, "fit");
    char size[32];
    snprintf(size, sizeof size, "%s%.0f MB", is(variant, "size_is_approximate") ? "~" : "",
             megabytes(variant, "size"));
    printf("    %-7s %9s  %s", text(variant, "quantization"), size,
           pt_json_member(fit, "verdict") ? text(fit, "verdict") : "Fit unknown");
    double rate = pt_json_number_at(variant, "predicted_tokens_per_second");
    if (rate > 0)
        printf(", ~%.*f tokens/s", rate < 10, rate);
    if (is(model, "converted"))
        printf(", converted from ~%.0f MB", megabytes(variant, "download_size"));
    puts(is(variant, "installed") ? ", installed" : "");
}

static void print_catalog(const json_t *report) {
    const json_t *model;
    const json_t *variant;
    json_t *trade_offs = json_object();
    puts("\nCatalog: 'palmtune pull NAME' gets the first quantization, and NAME:QUANT another");
    for (size_t i = 0; (model = item(report, "catalog", i)); i++) {
        printf("  %s: %s (%s)\n", text(model, "name"), text(model, "title"),
               text(model, "licence"));
        for (size_t k = 0; (variant = item(model, "variants", k)); k++) {
            print_variant(model, variant);
            json_object_set(trade_offs, text(variant, "quantization"),
                            json_object_get(variant, "trade_off"));
        }
    }
    putchar('\n');
    const char *quantization;
    json_t *words;
    json_object_foreach(trade_offs, quantization, words) {
        printf("%-7s %s.\n", quantization, json_string_value(words));
    }
    json_decref(trade_offs);
    const char *basis = text(report, "predicted_from");
    if (strcmp(basis, "results") == 0)
        puts("Speeds are predicted from the models that were timed on this device.");
    else if (*basis)
        puts("Speeds are predicted from this device's memory bandwidth, and are rough;\n"
             "they improve once 'palmtune tune' has timed any model.");
}

bool cli_models(const cli_call *call, pt_error *error) {
    const char *new_default = NULL;
    bool json = false;
    const cli_option options[] = {
        CLI_FLAG("--json", &json, "print JSON"),
        CLI_OPTION("--set-default", "NAME", cli_text, &new_default,
                   "the model to use when none is named"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (new_default && !pt_library_set_default(new_default, error))
        return false;
    json_t *report = pt_models_report(error);
    if (!report)
        return false;
    if (json)
        return cli_print_json(report, error);
    print_library(report);
    if (!new_default)
        print_catalog(report);
    json_decref(report);
    return true;
}
