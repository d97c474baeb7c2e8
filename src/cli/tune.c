#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "cli/tune_output.h"
#include "store/result.h"
#include "store/stand_in.h"
#include "tune/applied.h"

static void print_line(void *context, const json_t *value) {
    (void)context;
    cli_progress_clear();
    json_dumpf(value, stdout, JSON_COMPACT | PT_RESULT_PRECISION);
    putchar('\n');
    (void)fflush(stdout); // cli_exit reports a failure.
}

static bool tune(const pt_tuning *tuning, bool as_json, pt_error *error) {
    pt_verdict *verdict = pt_tune(tuning, &cli_progress, error);
    if (!verdict)
        return false;
    bool printed = true;
    if (tuning->on_arm)
        print_line(NULL, verdict->result);
    else if (as_json)
        printed = cli_print_json(json_incref(verdict->result), error);
    else
        cli_print_verdict(verdict, tuning->apply);
    pt_verdict_free(verdict);
    return printed;
}

static bool show_history(const char *model, bool undo, bool as_json, pt_error *error) {
    json_t *rows = pt_applied_history(model, undo, &cli_progress, error);
    if (!rows)
        return false;
    if (as_json)
        return cli_print_json(rows, error);
    cli_print_history(rows);
    json_decref(rows);
    return true;
}

bool cli_tune(const cli_call *call, pt_error *error) {
    const char *model = NULL;
    int goal = -1;
    bool quick = false;
    bool full = false;
    bool no_apply = false;
    bool history = false;
    bool undo = false;
    bool as_json = false;
    bool live = false;
    pt_backend_choice rivals = {0};
    pt_rpc_workers workers = {""};
    const cli_option options[] = {
        CLI_OPTION(NULL, "MODEL", cli_text, &model,
                   "a GGUF file or a stand-in (default " PT_DEFAULT_STAND_IN ")"),
        CLI_FLAG("--quick", &quick, "a rough answer from few, short trials"),
        CLI_FLAG("--full", &full, "longer trials, with more text in the cache"),
        CLI_OPTION("--goal", "speed|battery|steady", cli_choice, &goal,
                   "rank by tokens a second, tokens a joule, or sustained speed and latency"),
        CLI_BUILD_OPTION(&rivals, "the one build of llama.cpp to compare, or native for none"),
        CLI_WORKERS_OPTION(&workers),
        CLI_FLAG("--no-apply", &no_apply, "show the winner without storing it"),
        CLI_FLAG("--history", &history, "list the stored winners, of MODEL or of all"),
        CLI_FLAG("--undo", &undo, "take back the last tune, of MODEL or of all"),
        CLI_FLAG("--json", &as_json, "print JSON, with every sample"),
        CLI_FLAG("--live", &live, "print a line of JSON for each arm as it lands, then the result"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (quick && full)
        cli_misuse(call, "--quick and --full exclude each other");
    bool measures =
        quick || full || no_apply || goal >= 0 || live || rivals.engine[0] || workers.text[0];
    if (history + undo + measures > 1)
        cli_misuse(call, "--history and --undo each go only with MODEL and --json");
    if (history || undo)
        return show_history(model, undo, as_json, error);
    pt_tuning tuning = {
        .model = model ? model : PT_DEFAULT_STAND_IN,
        .effort = quick  ? PT_EFFORT_QUICK
                  : full ? PT_EFFORT_FULL
                         : PT_EFFORT_NORMAL,
        .goal = goal < 0 ? PT_GOAL_SPEED : (pt_goal)goal,
        .apply = !no_apply,
        .surroundings = &pt_real_surroundings,
        .workers = workers,
        .on_arm = live ? print_line : NULL,
    };
    memcpy(tuning.engine, rivals.engine, sizeof tuning.engine);
    return tune(&tuning, as_json, error);
}
