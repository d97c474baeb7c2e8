#include "base/json.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"

#define UNSET SIZE_MAX

static double megabytes(uint64_t bytes) {
    return (double)bytes / 1e6;
}

static void print_verdict(const pt_fit_report *report, const pt_fit *fit) {
    printf("%s%s%s", report->memory.total_bytes ? pt_fit_verdict_name(fit->verdict) : "Unknown",
           fit->closing_apps_helps ? ", closing other apps would help" : "",
           fit->context > report->trained_context ? " (longer than it was trained for)" : "");
}

static void print_report(const pt_fit_report *report) {
    const pt_fit *asked = &report->asked;
    pt_memory memory = report->memory;
    print_verdict(report, asked);
    printf(": %.0f MB with a context of %zu%s, of which the weights are %.0f MB.\n",
           megabytes(pt_footprint_total(asked->footprint)), asked->context,
           report->is_auto ? " (Auto)" : "", megabytes(asked->footprint.weights));
    if (report->remark.message[0])
        printf("%s: %s.\n", report->runs ? "It runs smaller" : "It cannot run",
               report->remark.message);
    if (memory.total_bytes)
        printf("%.0f MB are free of %s %.0f MB. Auto may fill %zu%% of that memory.\n",
               megabytes(memory.available_bytes),
               memory.limited ? "the container's" : "this device's", megabytes(memory.total_bytes),
               report->share_percent);
    printf("\n%-5s %8s %5s cache %10s  verdict\n", "size", "context",
           pt_kv_type_name(asked->kv_type), "total");
    for (size_t i = 0; i < PT_FIT_SIZES; i++) {
        const pt_fit *fit = &report->sizes[i].fit;
        printf("%-5s %8zu %8.0f MB %7.0f MB  ", report->sizes[i].name, fit->context,
               megabytes(fit->footprint.cache), megabytes(pt_footprint_total(fit->footprint)));
        print_verdict(report, fit);
        putchar('\n');
    }
}

bool cli_fit(const cli_call *call, pt_error *error) {
    const char *name = NULL;
    pt_overrides overrides = {0};
    size_t own_context = UNSET;
    size_t share = UNSET;
    bool json = false;
    const cli_option options[] = {
        CLI_OPTION(NULL, "MODEL", cli_text, &name, CLI_MODEL_HELP, .required = true),
        CLI_FLAG("--json", &json, "print JSON"),
        CLI_OPTION("--set-context", "SIZE", cli_context, &own_context,
                   "store this model's context: auto, max, 8K or a number"),
        CLI_OPTION("--set-share", "PERCENT", cli_count, &share,
                   "store the share of memory that Auto may fill", CLI_RANGE(1, 100)),
        CLI_FITTED_CONTEXT_OPTION(&overrides),
        CLI_ENGINE_OPTIONS(&overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    pt_model_file model;
    pt_setup setup;
    pt_fit_report report;
    if (!cli_find_model(&model, name, error) ||
        !pt_setup_choose(&setup, &model, &overrides, error) ||
        (share != UNSET && !pt_fit_store_share(setup.folders.data.text, share, error)) ||
        (own_context != UNSET && !pt_fit_store_context(&setup, own_context, error)) ||
        !pt_fit_report_make(&report, &setup, pt_fit_leeway_of(&overrides), error))
        return false;
    cli_progress_clear();
    if (json)
        return cli_print_json(pt_fit_report_json(&report, &model), error);
    print_report(&report);
    return true;
}
