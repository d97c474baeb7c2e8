#include "cli/tune_output.h"

#include <math.h>

#include "base/numbers.h"
#include "cli/console.h"
#include "cli/engine.h"

static void print_timing(const pt_timing *timing, pt_goal goal) {
    if (timing->rates.count == 0) {
        printf(" %*s", goal == PT_GOAL_SPEED ? 19 : 27, "");
        return;
    }
    double spread = pt_samples_spread(&timing->rates);
    printf(" %8.1f %4.0f%%%c %3zu", pt_samples_median(&timing->rates), spread * 100,
           spread > PT_MAX_SPREAD ? '!' : ' ', timing->rates.count);
    const pt_samples *extra = goal == PT_GOAL_BATTERY ? &timing->merits : &timing->p95_ms;
    if (extra->count > 0)
        printf(" %7.2f", pt_samples_median(extra));
    else if (goal != PT_GOAL_SPEED)
        printf(" %7s", "");
}

static void print_arm(const pt_arm *arm, pt_goal goal) {
    const pt_config *config = &arm->config;
    bool two_teams = !pt_team_equal(&config->prefill, &config->decode);
    cli_description cores;
    snprintf(cores.text, sizeof cores.text, "%s%s%s",
             pt_lever_setting(PT_LEVER_PREFILL_CORES, config).text, two_teams ? ", " : "",
             two_teams ? pt_lever_setting(PT_LEVER_DECODE_CORES, config).text : "");
    printf("%-8s %-18s %-5s %5zu", pt_tier_name(config->tier), cores.text,
           pt_kv_type_name(config->kv_type), config->batch);
    if (arm->rejection[0]) {
        printf("  rejected: %s\n", arm->rejection);
        return;
    }
    print_timing(&arm->phases[PT_PREFILL], goal);
    if (arm->phases[PT_DECODE].tokens > 0)
        print_timing(&arm->phases[PT_DECODE], goal);
    puts(arm->check.cores_refused ? "  (the system refused these cores)" : "");
}

static void print_table(const pt_search *search) {
    static const char *const extras[] = {
        [PT_GOAL_SPEED] = "", [PT_GOAL_BATTERY] = "   tok/J", [PT_GOAL_STEADY] = "  P95 ms"};
    pt_goal goal = search->rig.goal;
    printf("\n%49s%-*s%s\n", "prefill", goal == PT_GOAL_SPEED ? 14 : 22, "", "decode");
    printf("kernels  threads on cores   cache batch    tok/s spread  n%s    tok/s spread  n%s\n",
           goal == PT_GOAL_STEADY ? "        " : extras[goal], extras[goal]);
    for (pt_stage_id stage = 0; stage < PT_STAGE_COUNT; stage++) {
        const pt_race *race = &search->races[stage];
        printf("-- %s, at depth %zu\n", pt_stage_name(stage), race->depth);
        for (size_t i = 0; i < race->arm_count; i++)
            print_arm(&race->arms[i], goal);
    }
}

static void print_effects(const pt_findings *findings, const pt_config *winner) {
    puts("\nEach lever's setting, and how its others score against it:");
    for (pt_lever lever = 0; lever < PT_LEVER_COUNT; lever++) {
        printf("  %-14s %s", pt_lever_name(lever), pt_lever_setting(lever, winner).text);
        const char *separator = ": ";
        for (size_t i = 0; i < findings->effect_count; i++) {
            const pt_effect *effect = &findings->effects[i];
            if (effect->lever != lever)
                continue;
            printf("%s%s %+.0f%%%s", separator, pt_lever_setting(lever, &effect->config).text,
                   expm1(effect->gain.value) * 100,
                   pt_gain_is_flat(effect->gain) ? " (a tie)" : "");
            separator = ", ";
        }
        putchar('\n');
    }
}

static void print_outcome(const pt_search *search) {
    cli_description config = cli_describe_config(&search->winner);
    printf("\nWinner: %s, batches of %zu\n", config.text, search->winner.batch);
    if (search->outcome == PT_OUTCOME_BETTER)
        printf("A fresh run confirmed it: %.1f%% (error %.1f%%) ahead of the default for the %s "
               "goal.\n",
               expm1(search->gain.value) * 100, search->gain.error * 100,
               pt_goal_name(search->rig.goal));
    else if (search->outcome == PT_OUTCOME_TIE)
        puts("It wins only by being cheaper: a fresh run could not tell it from the default.");
    else if (search->outcome == PT_OUTCOME_DEFAULT)
        puts("That is the default, since nothing was confirmed to be better.");
    else
        puts("The default was rejected.");
}

static void print_gain(const char *label, pt_speeds speeds, pt_speeds base) {
    if (base.decode == 0)
        return;
    pt_speeds ratios = pt_speeds_over(speeds, base);
    printf("Gain over %s: %.2fx (prefill %.2fx, decode %.2fx)\n", label,
           pt_score(ratios.prefill, ratios.decode), ratios.prefill, ratios.decode);
}

static void print_change(const char *what, double before, double after, const char *unit) {
    if (isnan(before) || isnan(after))
        printf("%s unavailable; ", what);
    else
        printf("%s %.0f%s to %.0f%s; ", what, before, unit, after, unit);
}

static void print_conditions(const pt_rig *rig) {
    const pt_sensors *before = &rig->before.sensors;
    const pt_sensors *after = &rig->after.sensors;
    printf("Conditions: ");
    print_change("battery", before->battery_percent, after->battery_percent, "%");
    print_change("temperature", pt_sensors_celsius(before), pt_sensors_celsius(after), " C");
    printf("cores %s; %zu trials\n", pt_cpu_set_format(&rig->after.allowed).text, rig->trials);
    if (rig->discarded > 0)
        printf("Trials discarded because the allowed cores changed: %zu.\n", rig->discarded);
    if (rig->stayed_hot)
        printf("The device was still hot after waiting %.0f s.\n", rig->cooling_seconds);
}

static void print_warnings(const pt_verdict *verdict) {
    const pt_findings *findings = &verdict->findings;
    if (findings->drifted)
        printf("The device drifted by %+.2f%% a trial, which the interleaved order cancels.\n",
               findings->drift * 100);
    if (findings->unsafe)
        printf("These speeds are unsafe to publish: a spread (!) is over %.0f%%.\n",
               PT_MAX_SPREAD * 100);
    if (pt_search_was_noisy(&verdict->search))
        printf("Noise may have hidden gains of a few percent; tune again %s.\n",
               verdict->search.effort == PT_EFFORT_QUICK ? "without --quick" : "on an idle device");
}

// pt_error is used for its treatment of control characters.
static void print_name(const char *name, const char *rest) {
    pt_error line;
    pt_error_set(&line, "%s%s", name, rest);
    puts(line.message);
}

void cli_print_verdict(const pt_verdict *verdict, bool applied) {
    const pt_model_file *model = &verdict->setup.model;
    const pt_search *search = &verdict->search;
    const pt_findings *findings = &verdict->findings;
    cli_progress_clear();
    print_name(model->name,
               model->stand_in ? " (a stand-in: the real model's shape, with random weights)" : "");
    print_table(search);
    print_effects(findings, &search->winner);
    print_outcome(search);
    printf("Speed at depth %zu: prefill %.1f tokens/s, decode %.1f tokens/s\n",
           search->races[PT_STAGE_CONFIRMATION].depth, findings->speeds.prefill,
           findings->speeds.decode);
    print_gain("the generic kernels", findings->speeds, findings->generic_speeds);
    print_gain("the default settings", findings->speeds, findings->default_speeds);
    print_conditions(&search->rig);
    print_warnings(verdict);
    puts(applied ? "Stored: every command now uses it for this model." : "Not stored.");
}

// Of a list of teams, that is the winner's.
static void print_first_word(const json_t *row, const char *key, int width) {
    const char *text = pt_json_text_at(row, key);
    pt_error word;
    pt_error_set(&word, "%s", text ? text : "");
    printf("%-*.*s ", width, (int)strcspn(word.message, " "), word.message);
}

void cli_print_history(const json_t *rows) {
    static const struct {
        const char *key;
        const char *title;
        int width;
    } columns[] = {
        {"goal", "goal", 7},     {"kernels", "kernels", 8},       {"kv_type", "cache", 5},
        {"batch", "batch", 5},   {"prefill_teams", "prefill", 8}, {"decode_teams", "decode", 8},
        {"tuned_at", "date", 10}};
    cli_progress_clear();
    if (json_array_size(rows) == 0) {
        puts("Nothing is tuned yet.");
        return;
    }
    printf("%-9s", "state");
    for (size_t i = 0; i < PT_COUNT(columns); i++)
        printf("%-*s ", columns[i].width, columns[i].title);
    puts("model");
    for (size_t place = 0; place < json_array_size(rows); place++) {
        const json_t *row = json_array_get(rows, place);
        printf("%-9s", pt_json_text_at(row, "state"));
        for (size_t i = 0; i < PT_COUNT(columns); i++)
            print_first_word(row, columns[i].key, columns[i].width);
        const char *path = pt_json_text_at(row, "path");
        print_name(path ? path : "", "");
    }
}
