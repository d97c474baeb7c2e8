#include "base/numbers.h"
#include "cli/bench_output.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "store/lock.h"

typedef struct request {
    const char *model;
    pt_overrides overrides;
    cli_count_list prompts;
    cli_count_list generations;
    cli_count_list depths;
    size_t repetitions;
    bool no_warmup;
    bool all_logits;
    int format;
    cli_text_list against;
} request;

typedef struct session {
    const request *asked;
    pt_setup setup;
    pt_engine *engine;
    pt_peer peers[PT_MAX_PEERS];
    bool compared[PT_MAX_PEERS]; // The peer ran at least one test.
    json_t *rows;
} session;

_Static_assert((int)CLI_MAX_LIST <= (int)PT_MAX_PEERS, "every --against has a place");

static size_t largest(const cli_count_list *list) {
    size_t most = 0;
    for (size_t i = 0; i < list->count; i++)
        most = pt_max(most, list->items[i]);
    return most;
}

static void parse(const cli_call *call, request *asked) {
    *asked = (request){
        .prompts = {{512}, 1}, .generations = {{128}, 1}, .depths = {{0}, 1}, .repetitions = 5};
    const cli_option options[] = {
        CLI_MODEL_OPTION(&asked->model),
        CLI_OPTION("-p, --n-prompt", "N,...", cli_counts, &asked->prompts,
                   "tokens to prefill (default 512; 0 for no such test)",
                   CLI_RANGE(0, CLI_MAX_CONTEXT)),
        CLI_OPTION("-n, --n-gen", "N,...", cli_counts, &asked->generations,
                   "tokens to decode (default 128; 0 for no such test)",
                   CLI_RANGE(0, CLI_MAX_CONTEXT)),
        CLI_OPTION("-d, --n-depth", "N,...", cli_counts, &asked->depths,
                   "tokens already read, untimed (default 0)", CLI_RANGE(0, CLI_MAX_CONTEXT)),
        CLI_OPTION("-r, --repetitions", "N", cli_count, &asked->repetitions,
                   "samples of each test (default 5)", CLI_RANGE(1, PT_MAX_SAMPLES)),
        CLI_FLAG("--no-warmup", &asked->no_warmup, "time the first run too"),
        CLI_FLAG("--all-logits", &asked->all_logits, "give every prefill token its logits"),
        CLI_OPTION("-o, --output", CLI_BENCH_FORMATS, cli_choice, &asked->format,
                   "the format of the results (default md)"),
        CLI_OPTION("--against", "LLAMA_BENCH", cli_texts, &asked->against,
                   "compare with this llama-bench at its best; may be repeated"),
        CLI_ENGINE_OPTIONS(&asked->overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    size_t longest = pt_max(largest(&asked->prompts), largest(&asked->generations));
    if (longest == 0)
        cli_misuse(call, "there is nothing to measure when -p and -n are both 0");
    asked->overrides.context = largest(&asked->depths) + longest;
}

static void show_row(session *run, json_t *row) {
    bool first = json_array_size(run->rows) == 0;
    cli_progress_clear();
    if (run->asked->format == CLI_BENCH_MARKDOWN)
        cli_bench_print_markdown(row, first);
    else if (run->asked->format == CLI_BENCH_CSV)
        cli_bench_print_csv(row, first);
    json_array_append_new(run->rows, row);
}

static bool run_test(session *run, pt_trial trial, pt_error *error) {
    if (trial.prefill + trial.decode == 0)
        return true;
    const pt_config *config = &run->setup.config;
    const pt_bench bench = {
        .engine = run->engine,
        .test = {.model = run->setup.model.path.text,
                 .trial = trial,
                 .threads = trial.prefill ? config->prefill.threads : config->decode.threads,
                 .batch = run->asked->overrides.batch,
                 .warm_up = !run->asked->no_warmup},
        .repetitions = run->asked->repetitions,
        .peers = run->peers,
        .peer_count = run->asked->against.count,
    };
    pt_bench_result result;
    if (!pt_bench_run(&bench, &cli_progress, &result, error))
        return false;
    show_row(run, cli_bench_row(&run->setup, &bench, &result));
    for (size_t i = 0; i < bench.peer_count; i++) {
        run->compared[i] |= result.peers[i].rates.count > 0;
        if (result.peers[i].rates.count == 0)
            cli_note("%s: %s", pt_bench_test_name(&trial).text, result.peers[i].failure.message);
    }
    return fflush(stdout) == 0 || PT_FAIL_ERRNO(error, "cannot write to standard output");
}

static bool run_tests_at(session *run, size_t depth, pt_error *error) {
    const request *asked = run->asked;
    pt_trial prefill = {.depth = depth, .all_logits = asked->all_logits};
    for (size_t i = 0; i < asked->prompts.count; i++) {
        prefill.prefill = asked->prompts.items[i];
        if (!run_test(run, prefill, error))
            return false;
    }
    for (size_t i = 0; i < asked->generations.count; i++)
        if (!run_test(run, (pt_trial){.depth = depth, .decode = asked->generations.items[i]},
                      error))
            return false;
    return true;
}

static bool run_all(session *run, pt_error *error) {
    const request *asked = run->asked;
    for (size_t i = 0; i < asked->against.count; i++)
        if (!pt_peer_open(&run->peers[i], asked->against.items[i], &cli_progress, error))
            return false;
    run->engine = cli_open_engine(&run->setup, asked->model, &asked->overrides, error);
    if (!run->engine)
        return false;
    for (size_t i = 0; i < asked->depths.count; i++)
        if (!run_tests_at(run, asked->depths.items[i], error))
            return false;
    if (asked->format == CLI_BENCH_JSON && !cli_print_json(json_incref(run->rows), error))
        return false;
    for (size_t i = 0; i < asked->against.count; i++)
        if (!run->compared[i])
            return PT_FAIL(error, "%s ran none of the tests", run->peers[i].program);
    return true;
}

bool cli_bench(const cli_call *call, pt_error *error) {
    request asked;
    parse(call, &asked);
    pt_measuring_lock lock;
    if (!pt_measuring_lock_take(&lock, &cli_progress, error))
        return false;
    session run = {.asked = &asked, .rows = json_array()};
    bool finished = run_all(&run, error);
    json_decref(run.rows);
    if (run.engine)
        pt_engine_close(run.engine);
    pt_measuring_lock_release(&lock);
    return finished;
}
