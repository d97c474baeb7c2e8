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

// The first column of a table: an arm's kernels, or its backend.
typedef struct column {
    const char *title;
    int width;
    pt_config_text (*describe)(const pt_config *config);
} column;

static pt_config_text describe_kernels(const pt_config *config) {
    pt_config_text description;
    snprintf(description.text, sizeof description.text, "%s", pt_tier_name(config->tier));
    return description;
}

static pt_config_text describe_backend(const pt_config *config) {
    const pt_backend *backend = &config->backend;
    pt_config_text description;
    snprintf(description.text, sizeof description.text, "%-10s %-20s %s",
             backend->build[0] ? backend->build : "native", pt_backend_offload(backend).text,
             !backend->build[0]         ? ""
             : backend->flash_attention ? "on"
                                        : "off");
    pt_mask_controls(description.text);
    return description;
}

static void print_arm(const pt_arm *arm, pt_goal goal, column first) {
    const pt_config *config = &arm->config;
    bool two_teams = !pt_team_equal(&config->prefill, &config->decode);
    pt_config_text cores;
    snprintf(cores.text, sizeof cores.text, "%s%s%s",
             pt_lever_setting(PT_LEVER_PREFILL_CORES, config).text, two_teams ? ", " : "",
             two_teams ? pt_lever_setting(PT_LEVER_DECODE_CORES, config).text : "");
    printf("%-*s %-18s %-5s %5zu", first.width, first.describe(config).text, cores.text,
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

static void print_table(const pt_race *races, size_t count, pt_goal goal, column first) {
    static const char *const extras[] = {
        [PT_GOAL_SPEED] = "", [PT_GOAL_BATTERY] = "   tok/J", [PT_GOAL_STEADY] = "  P95 ms"};
    printf("\n%*s%-*s%s\n", first.width + 41, "prefill", goal == PT_GOAL_SPEED ? 14 : 22, "",
           "decode");
    printf("%-*s threads on cores   cache batch    tok/s spread  n%s    tok/s spread  n%s\n",
           first.width, first.title, goal == PT_GOAL_STEADY ? "        " : extras[goal],
           extras[goal]);
    for (const pt_race *race = races; race < races + count; race++) {
        printf("-- %s, at depth %zu\n", race->stage, race->depth);
        for (size_t i = 0; i < race->arm_count; i++)
            print_arm(&race->arms[i], goal, first);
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

static void print_outcome(const pt_search *search, const char *title) {
    pt_config_text config = pt_config_describe(&search->winner);
    printf("\n%s: %s, batches of %zu\n", title, config.text, search->winner.batch);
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

static void print_best(const pt_contest *contest, pt_phase phase) {
    const pt_phase_winner *best = &contest->best[phase];
    const pt_endurance *endurance = &best->endurance;
    printf("Best %-8s %s: %.1f tokens/s", phase == PT_PREFILL ? "prefill:" : "decode:",
           pt_backend_describe(&best->arm->config.backend).text,
           pt_samples_median(&best->arm->phases[phase].rates));
    if (!isnan(best->watts))
        printf(", %.1f W", best->watts);
    if (!isnan(endurance->rate))
        printf("; %.1f after %.0f s (%.0f%%)", endurance->rate, ceil(endurance->seconds),
               100 * endurance->ratio);
    if (!isnan(endurance->celsius_before) && !isnan(endurance->celsius_after))
        printf(", from %.0f C to %.0f C", endurance->celsius_before, endurance->celsius_after);
    putchar('\n');
}

static void print_contest(const pt_contest *contest, pt_goal goal) {
    const pt_arm *baseline = pt_contest_final(contest)->arms;
    print_table(contest->races, contest->race_count, goal,
                (column){"engine     offload              flash", 37, describe_backend});
    putchar('\n');
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
        print_best(contest, phase);
    cli_line("Winner: %s", pt_config_describe(&contest->winner->config).text);
    pt_backend_text rival = pt_backend_describe(&baseline->config.backend);
    if (contest->winner == baseline)
        puts("No other backend was confirmed to be better.");
    else if (baseline->rejection[0])
        printf("The default, %s, was rejected.\n", rival.text);
    else
        printf("A fresh run confirmed it: %.1f%% (error %.1f%%) ahead of %s%s for the %s goal.\n",
               expm1(contest->gain.value) * 100, contest->gain.error * 100,
               baseline->config.backend.build[0] ? "the defaults of " : "", rival.text,
               pt_goal_name(goal));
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
    bool contested = verdict->contest.race_count > 0;
    if (!verdict->setup.native_lacks) {
        print_table(search->races, PT_STAGE_COUNT, search->rig.goal,
                    (column){"kernels", 8, describe_kernels});
        print_effects(findings, &search->winner);
        print_outcome(search, contested ? "The native engine's best" : "Winner");
    }
    if (contested)
        print_contest(&verdict->contest, search->rig.goal);
    printf("Speed at depth %zu: prefill %.1f tokens/s, decode %.1f tokens/s\n", findings->depth,
           findings->speeds.prefill, findings->speeds.decode);
    print_gain("the generic kernels", findings->speeds, findings->generic_speeds);
    print_gain("the default settings", findings->speeds, findings->default_speeds);
    print_conditions(&search->rig);
    print_warnings(verdict);
    if (applied && verdict->overruled)
        puts("Stored, but the backend setting runs this model elsewhere; 'palmtune backend use "
             "auto' follows the winner.");
    else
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
        const char *build = pt_json_text_at(row, "build");
        const char *device = pt_json_text_at(row, "build_device");
        pt_config_text backend = {""};
        if (build)
            snprintf(backend.text, sizeof backend.text, ", on %s with llama.cpp (%s)",
                     device ? device : "the CPU", build);
        print_name(path ? path : "", backend.text);
    }
}
