#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/tune_output.h"
#include "store/stand_in.h"
#include "tune/applied.h"

static bool tune(const pt_tuning *tuning, bool as_json, pt_error *error) {
    pt_verdict *verdict = pt_tune(tuning, &cli_progress, error);
    if (!verdict)
        return false;
    bool printed = true;
    if (as_json)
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
    const cli_option options[] = {
        CLI_OPTION(NULL, "MODEL", cli_text, &model,
                   "a GGUF file or a stand-in (default " PT_DEFAULT_STAND_IN ")"),
        CLI_FLAG("--quick", &quick, "a rough answer from few, short trials"),
        CLI_FLAG("--full", &full, "longer trials, with more text in the cache"),
        CLI_OPTION("--goal", "speed|battery|steady", cli_choice, &goal,
                   "rank by tokens a second, tokens a joule, or sustained speed and latency"),
        CLI_FLAG("--no-apply", &no_apply, "show the winner without storing it"),
        CLI_FLAG("--history", &history, "list the stored winners, of MODEL or of all"),
        CLI_FLAG("--undo", &undo, "take back the last tune, of MODEL or of all"),
        CLI_FLAG("--json", &as_json, "print JSON, with every sample"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (quick && full)
        cli_misuse(call, "--quick and --full exclude each other");
    if (history + undo + (quick || full || no_apply || goal >= 0) > 1)
        cli_misuse(call, "--history and --undo each go only with MODEL and --json");
    if (history || undo)
        return show_history(model, undo, as_json, error);
    const pt_tuning tuning = {
        .model = model ? model : PT_DEFAULT_STAND_IN,
        .effort = quick  ? PT_EFFORT_QUICK
                  : full ? PT_EFFORT_FULL
                         : PT_EFFORT_NORMAL,
        .goal = goal < 0 ? PT_GOAL_SPEED : (pt_goal)goal,
        .apply = !no_apply,
        .surroundings = &pt_real_surroundings,
    };
    return tune(&tuning, as_json, error);
}
