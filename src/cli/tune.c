#include "tune/tune.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "store/stand_in.h"

static json_t *describe_team(const pt_team *team) {
    return json_pack("{si so}", "threads", (int)team->threads, "cpus", cli_json_cpus(&team->cpus));
}

static json_t *describe_config(const pt_config *config) {
    return json_pack("{ss ss si so so}", "kernels", pt_tier_name(config->tier), "kv_type",
                     pt_kv_type_name(config->kv_type), "batch", (int)config->batch, "prefill",
                     describe_team(&config->prefill), "decode", describe_team(&config->decode));
}

static json_t *describe_phase(size_t tokens, const pt_samples *rates) {
    if (rates->count == 0)
        return NULL;
    return json_pack("{si sf so}", "tokens", (int)tokens, "median_ts", pt_samples_median(rates),
                     "samples_ts", cli_json_reals(rates->values, rates->count));
}

static json_t *describe_arm(const pt_arm *arm) {
    return json_pack("{so si so? sb so? so? so?}", "config", describe_config(&arm->config), "depth",
                     (int)arm->trial.depth, "divergence", json_real(arm->check.divergence),
                     "cores_refused", arm->check.cores_refused, "rejected",
                     pt_arm_counts(arm) ? NULL : cli_json_text(arm->rejection), "prefill",
                     describe_phase(arm->trial.prefill, &arm->rates[PT_PREFILL]), "decode",
                     describe_phase(arm->trial.decode, &arm->rates[PT_DECODE]));
}

static json_t *describe_gain(pt_speeds speeds, pt_speeds base) {
    if (pt_score(base) == 0)
        return NULL;
    return json_pack("{sf sf sf}", "score", pt_score(speeds) / pt_score(base), "prefill",
                     speeds.prefill / base.prefill, "decode", speeds.decode / base.decode);
}

static json_t *describe(const pt_verdict *verdict, const pt_setup *setup, bool applied) {
    json_t *arms = json_array();
    for (size_t i = 0; i < verdict->arm_count; i++)
        json_array_append_new(arms, describe_arm(&verdict->arms[i]));
    return json_pack("{ss so sb ss so so sf sf so? so? sb}", "version", PT_VERSION, "model",
                     cli_json_text(setup->model.name), "stand_in", setup->model.stand_in, "device",
                     pt_device_identify(&setup->device).text, "arms", arms, "winner",
                     describe_config(&verdict->winner), "prefill_ts", verdict->speeds.prefill,
                     "decode_ts", verdict->speeds.decode, "gain_over_generic",
                     describe_gain(verdict->speeds, verdict->generic_speeds), "gain_over_default",
                     describe_gain(verdict->speeds, verdict->default_speeds), "applied", applied);
}

// "4 on 4-7", or "8 on 0-7, 4 on 4-7" when prefill and decode differ.
static cli_description describe_cores(const pt_config *config) {
    cli_description cores;
    int length = snprintf(cores.text, sizeof cores.text, "%zu on %.60s", config->prefill.threads,
                          pt_cpu_set_format(&config->prefill.cpus).text);
    if (!pt_team_equal(&config->prefill, &config->decode))
        snprintf(cores.text + length, sizeof cores.text - (size_t)length, ", %zu on %.60s",
                 config->decode.threads, pt_cpu_set_format(&config->decode.cpus).text);
    return cores;
}

static void print_arm(const pt_arm *arm) {
    printf("%-9s %-19s %-5s %5zu ", pt_tier_name(arm->config.tier),
           describe_cores(&arm->config).text, pt_kv_type_name(arm->config.kv_type),
           arm->trial.depth);
    pt_speeds speeds = pt_arm_speeds(arm);
    if (pt_arm_counts(arm))
        printf("%12.1f %11.1f %8.1f%s\n", speeds.prefill, speeds.decode, pt_score(speeds),
               arm->check.cores_refused ? "  (the system refused these cores)" : "");
    else
        printf(" rejected: %s\n", arm->rejection);
}

static void print_gain(const char *label, pt_speeds speeds, pt_speeds base) {
    if (pt_score(base) > 0)
        printf("Gain over %s: %.2fx (prefill %.2fx, decode %.2fx)\n", label,
               pt_score(speeds) / pt_score(base), speeds.prefill / base.prefill,
               speeds.decode / base.decode);
}

static void print_verdict(const pt_verdict *verdict, const pt_model_file *model, bool applied) {
    cli_progress_clear();
    pt_error title; // For its treatment of control characters.
    pt_error_set(&title, "%s%s", model->name,
                 model->stand_in ? " (a stand-in: the real model's shape, with random weights)"
                                 : "");
    printf("%s\n\nkernels   threads on cores    cache depth  prefill t/s  decode t/s    score\n",
           title.message);
    for (size_t i = 0; i < verdict->arm_count; i++)
        print_arm(&verdict->arms[i]);
    printf("\nWinner: %s\n", cli_describe_config(&verdict->winner).text);
    printf("Speed: prefill %.1f tokens/s, decode %.1f tokens/s\n", verdict->speeds.prefill,
           verdict->speeds.decode);
    print_gain("the generic kernels", verdict->speeds, verdict->generic_speeds);
    print_gain("the default settings", verdict->speeds, verdict->default_speeds);
    puts(applied ? "Stored: every command now uses it for this model." : "Not stored.");
}

bool cli_tune(const cli_call *call, pt_error *error) {
    pt_tuning tuning = {.model = PT_DEFAULT_STAND_IN, .effort = PT_EFFORT_NORMAL};
    bool quick = false;
    bool full = false;
    bool no_apply = false;
    bool as_json = false;
    const cli_option options[] = {
        CLI_OPTION(NULL, "MODEL", cli_text, &tuning.model,
                   "a GGUF file or a stand-in (default " PT_DEFAULT_STAND_IN ")"),
        CLI_FLAG("--quick", &quick, "fewer and shorter trials"),
        CLI_FLAG("--full", &full, "more and longer trials"),
        CLI_FLAG("--no-apply", &no_apply, "show the winner without storing it"),
        CLI_FLAG("--json", &as_json, "print JSON, with every sample"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (quick && full)
        cli_misuse(call, "--quick and --full exclude each other");
    if (quick || full)
        tuning.effort = quick ? PT_EFFORT_QUICK : PT_EFFORT_FULL;
    tuning.apply = !no_apply;

    pt_setup setup;
    pt_verdict *verdict = pt_tune(&tuning, &cli_progress, &setup, error);
    if (!verdict)
        return false;
    bool printed = true;
    if (as_json)
        printed = cli_print_json(describe(verdict, &setup, tuning.apply), error);
    else
        print_verdict(verdict, &setup.model, tuning.apply);
    free(verdict);
    return printed;
}
