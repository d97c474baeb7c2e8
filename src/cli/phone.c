#include <inttypes.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "cli/lab_output.h"
#include "cli/model.h"
#include "lab/compare.h"
#include "phone/harness.h"
#include "store/stand_in.h"

#define ACTIONS "measure|restore|clean"
enum { MEASURE, RESTORE, CLEAN };

enum { MOST_COOLDOWN_SECONDS = 3600 };

typedef struct request {
    int action;
    pt_phone_request phone;
    pt_phone_build builds[PT_MAX_BUILDS_ON_PHONE];
    bool json;
} request;

_Static_assert((int)CLI_MAX_LIST <= (int)PT_MAX_THREAD_COUNTS, "every count of -t has a place");

static bool add_build(const cli_option *option, const char *text, pt_error *error) {
    pt_phone_request *phone = option->target;
    if (phone->build_count == PT_MAX_BUILDS_ON_PHONE)
        return PT_FAIL(error, "can be given at most %d times", PT_MAX_BUILDS_ON_PHONE);
    pt_phone_build *build = &phone->builds[phone->build_count++];
    if (!pt_phone_build_find(build, text, error))
        return false;
    for (const pt_phone_build *earlier = phone->builds; earlier < build; earlier++)
        if (strcasecmp(earlier->name, build->name) == 0)
            return PT_FAIL(error, "two builds are called %s", build->name);
    return true;
}

static void parse(const cli_call *call, request *asked) {
    pt_phone_request *phone = &asked->phone;
    *phone = (pt_phone_request){.model = PT_DEFAULT_STAND_IN,
                                .builds = asked->builds,
                                .method = {.prompt_tokens = 128,
                                           .generated_tokens = 64,
                                           .repeats = 5,
                                           .cooldown_seconds = 20,
                                           .battery_floor = 30},
                                .folder = "results"};
    pt_ladder_method *method = &phone->method;
    cli_count_list threads = {0};
    const cli_option options[] = {
        CLI_OPTION(NULL, ACTIONS, cli_choice, &asked->action,
                   "measure (the default), restore the settings after a run that was cut off, or "
                   "also remove what was pushed"),
        CLI_OPTION("-s, --serial", "SERIAL", cli_text, &phone->serial,
                   "which phone, as 'adb devices' calls it"),
        CLI_OPTION("-m, --model", "MODEL", cli_text, &phone->model,
                   CLI_MODEL_HELP " (the default)"),
        CLI_OPTION("--build", "NAME=PATH", add_build, phone,
                   "also run this llama-bench for Android; may be repeated"),
        CLI_FLAG("--app", &phone->in_app, "measure inside the app, in the foreground"),
        CLI_OPTION("--apk", "FILE", cli_text, &phone->apk, "the same, after installing this app"),
        CLI_OPTION("-p, --n-prompt", "N", cli_count, &method->prompt_tokens,
                   "tokens to prefill (default 128; 0 for no such test)",
                   CLI_RANGE(0, CLI_MAX_CONTEXT)),
        CLI_OPTION("-n, --n-gen", "N", cli_count, &method->generated_tokens,
                   "tokens to decode (default 64; 0 for no such test)",
                   CLI_RANGE(0, CLI_MAX_CONTEXT)),
        CLI_OPTION("-t, --threads", "N,...", cli_counts, &threads,
                   "thread counts (default: the big cores, three quarters of all, and all)",
                   CLI_RANGE(1, PT_MAX_THREADS)),
        CLI_OPTION("-r, --repetitions", "N", cli_count, &method->repeats,
                   "samples of each test (default 5)", CLI_RANGE(1, PT_MAX_SAMPLES)),
        CLI_OPTION("--cooldown", "SECONDS", cli_count, &method->cooldown_seconds,
                   "the rest before each turn (default 20)", CLI_RANGE(0, MOST_COOLDOWN_SECONDS)),
        CLI_OPTION("--min-battery", "PERCENT", cli_count, &method->battery_floor,
                   "stop when the battery is under this (default 30)", CLI_RANGE(0, 100)),
        CLI_OPTION("--program", "FILE", cli_text, &phone->program,
                   "palmtune for the phone (default: the one from scripts/android)"),
        CLI_OPTION("--results", "DIR", cli_text, &phone->folder,
                   "where the result's file goes (default results)"),
        CLI_FLAG("--json", &asked->json, "print the result as JSON"),
    };
    cli_parse(call, options, PT_COUNT(options));
    memcpy(method->threads, threads.items, threads.count * sizeof *threads.items);
    method->thread_count = threads.count;
    phone->in_app |= phone->apk != NULL;
    if (method->prompt_tokens + method->generated_tokens == 0)
        cli_misuse(call, "there is nothing to measure when -p and -n are both 0");
    if (phone->in_app && phone->build_count)
        cli_misuse(call,
                   "an app may not run a pushed program, so --build needs a run in the shell");
}

static bool print(const pt_phone_outcome *outcome, bool as_json, pt_error *error) {
    if (as_json)
        return cli_print_json(json_incref(outcome->result), error);
    json_t *comparison =
        pt_compare(&(pt_comparand){.number = outcome->number, .result = outcome->result}, 1, error);
    if (!comparison)
        return false;
    cli_line("Measured by %s.", pt_json_text_at(outcome->result, "program"));
    cli_lab_print_comparison(comparison);
    json_decref(comparison);
    return true;
}

bool cli_phone(const cli_call *call, pt_error *error) {
    request asked = {0};
    parse(call, &asked);
    if (asked.action != MEASURE)
        return pt_phone_tidy(asked.phone.serial, asked.action == CLEAN, &cli_notes, &cli_progress,
                             error);
    pt_phone_outcome outcome;
    bool done = pt_phone_measure(&asked.phone, &cli_notes, &cli_progress, &outcome, error) &&
                print(&outcome, asked.json, error);
    if (outcome.file.text[0])
        cli_note("wrote %s", outcome.file.text);
    if (outcome.number)
        cli_note("'palmtune lab show %" PRId64 "' has every sample", outcome.number);
    json_decref(outcome.result);
    return done;
}
