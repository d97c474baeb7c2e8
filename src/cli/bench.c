#include <stdlib.h>

#include "base/numbers.h"
#include "cli/bench_output.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "store/lock.h"
#include "text/text_file.h"
#include "tune/bench_row.h"

enum {
    DEFAULT_REPETITIONS = 5,
    DEFAULT_REST_SECONDS = 60,
    DEFAULT_CHUNKS = 8,
    MOST_SECONDS = 4 * 3600
};

typedef struct request {
    cli_text_list models;
    pt_overrides overrides;
    cli_count_list prompts;
    cli_count_list generations;
    cli_count_list depths;
    size_t repetitions;
    bool no_warmup;
    bool all_logits;
    bool cold;
    bool pressure;
    size_t sustained_seconds;
    size_t rest_seconds;
    const char *text_file;
    size_t chunks;
    int format;
    cli_text_list against;
} request;

typedef struct session {
    const request *asked;
    pt_peer peers[PT_MAX_PEERS];
    bool compared[PT_MAX_PEERS]; // The peer ran at least one test.
    pt_bench_model model;        // The one being measured,
    json_t *rows;                // and its rows.
    json_t *models;              // The rows of each,
    json_t *results;             // and its result.
} session;

_Static_assert((int)CLI_MAX_LIST <= (int)PT_MAX_PEERS, "every --against has a place");

static size_t largest(const cli_count_list *list) {
    size_t most = 0;
    for (size_t i = 0; i < list->count; i++)
        most = pt_max(most, list->items[i]);
    return most;
}

static size_t count_tests(const cli_count_list *list) {
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += list->items[i] > 0;
    return count;
}

// A sustained run is of one test, since a second would start on a hot device.
static void settle(const cli_call *call, request *asked) {
    bool sustained = asked->sustained_seconds > 0;
    if (asked->generations.count == 0 && !(sustained && largest(&asked->prompts)))
        asked->generations = (cli_count_list){{128}, 1};
    if (asked->prompts.count == 0 && !(sustained && largest(&asked->generations)))
        asked->prompts = (cli_count_list){{512}, 1};
    size_t tests =
        (count_tests(&asked->prompts) + count_tests(&asked->generations)) * asked->depths.count;
    if (tests == 0)
        cli_misuse(call, "there is nothing to measure when -p and -n are both 0");
    if (sustained && (tests > 1 || asked->models.count > 1 || asked->against.count))
        cli_misuse(call, "--sustained runs one test of one model, without --against");
    if (!sustained && asked->rest_seconds)
        cli_misuse(call, "--rest needs --sustained");
    if (!asked->text_file && asked->chunks)
        cli_misuse(call, "--chunks needs -f");
    if (asked->rest_seconds == 0)
        asked->rest_seconds = pt_min(asked->sustained_seconds, DEFAULT_REST_SECONDS);
    asked->overrides.needs_logits = asked->all_logits;
    asked->cold |= asked->models.count > 1;
    asked->overrides.context =
        largest(&asked->depths) + pt_max(largest(&asked->prompts), largest(&asked->generations));
}

static void parse(const cli_call *call, request *asked) {
    *asked = (request){.depths = {{0}, 1}, .repetitions = DEFAULT_REPETITIONS};
    const cli_option options[] = {
        CLI_OPTION("-m, --model", "MODEL", cli_texts, &asked->models,
                   CLI_MODEL_HELP "; repeat it to compare", .required = true),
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
        CLI_FLAG("--cold", &asked->cold, "time -r starts that read the model from storage"),
        CLI_OPTION("--sustained", "SECONDS", cli_count, &asked->sustained_seconds,
                   "repeat one test for this long, and show how it slows",
                   CLI_RANGE(1, MOST_SECONDS)),
        CLI_OPTION("--rest", "SECONDS", cli_count, &asked->rest_seconds,
                   "the pause before the recovery is timed (default: as long, up to 60)",
                   CLI_RANGE(1, MOST_SECONDS)),
        CLI_FLAG("--pressure", &asked->pressure, "run beside a bounded memory and CPU load"),
        CLI_OPTION("-f, --file", "FILE", cli_text, &asked->text_file,
                   "a text to measure each model's perplexity on"),
        CLI_OPTION("--chunks", "N", cli_count, &asked->chunks,
                   "the most chunks of 512 tokens of it (default 8)", CLI_RANGE(1, INT32_MAX)),
        CLI_OPTION("-o, --output", CLI_BENCH_FORMATS, cli_choice, &asked->format,
                   "the format of the results (default md)"),
        CLI_OPTION("--against", "LLAMA_BENCH", cli_texts, &asked->against,
                   "compare with this llama-bench at its best; may be repeated"),
        CLI_ENGINE_OPTIONS(&asked->overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    settle(call, asked);
}

// CSV waits for the perplexities, if there will be any.
static void show_row(session *run, json_t *row) {
    bool first = json_array_size(run->rows) == 0;
    cli_progress_clear();
    if (run->asked->format == CLI_BENCH_MARKDOWN)
        cli_bench_print_markdown(row, first);
    else if (run->asked->format == CLI_BENCH_CSV && !run->asked->text_file)
        cli_bench_print_csv(row, first && json_array_size(run->models) == 1);
    json_array_append_new(run->rows, row);
}

static bool run_test(session *run, pt_trial trial, pt_error *error) {
    if (trial.prefill + trial.decode == 0)
        return true;
    const pt_config *config = &run->model.setup.config;
    const pt_bench bench = {
        .engine = run->model.engine,
        .test = {.model = run->model.setup.model.path.text,
                 .trial = trial,
                 .threads = trial.prefill ? config->prefill.threads : config->decode.threads,
                 .batch = run->asked->overrides.batch,
                 .warm_up = !run->asked->no_warmup},
        .repetitions = run->asked->repetitions,
        .peers = run->peers,
        .peer_count = run->asked->against.count,
        .sustained_seconds = (double)run->asked->sustained_seconds,
        .rest_seconds = (double)run->asked->rest_seconds,
    };
    pt_bench_result result;
    if (!pt_bench_model_test(&run->model, &bench, &cli_progress, &result, error))
        return false;
    show_row(run, pt_bench_row(&run->model, &bench, &result));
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

static bool run_model(session *run, const char *name, pt_error *error) {
    const request *asked = run->asked;
    bool as_markdown = asked->format == CLI_BENCH_MARKDOWN;
    if (as_markdown && run->rows)
        putchar('\n');
    run->rows = json_array();
    json_array_append_new(run->models, run->rows);
    pt_bench_model *model = &run->model;
    pt_bench_start start = {asked->cold ? asked->repetitions : 0, asked->no_warmup,
                            asked->pressure};
    pt_bench_model_begin(model);
    model->engine = cli_open_engine(&model->setup, name, &asked->overrides, error);
    bool finished = model->engine && pt_bench_model_start(model, start, &cli_progress, error);
    for (size_t i = 0; finished && i < asked->depths.count; i++)
        finished = run_tests_at(run, asked->depths.items[i], error);
    if (finished && as_markdown)
        cli_bench_print_details(run->rows);
    json_array_append_new(run->results, pt_bench_model_close(model));
    return finished;
}

static bool add_perplexity(const session *run, size_t model, pt_span text, pt_error *error) {
    const request *asked = run->asked;
    const pt_bench_scoring scoring = {
        .model = asked->models.items[model],
        .overrides = asked->overrides,
        .text = text,
        .chunks = asked->chunks ? asked->chunks : DEFAULT_CHUNKS,
        .rows = json_array_get(run->models, model),
        .result = json_array_get(run->results, model),
    };
    return pt_bench_add_perplexity(&scoring, &cli_notes, &cli_progress, error);
}

static bool show_all(const session *run, pt_error *error) {
    const request *asked = run->asked;
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(run->models); i++)
        json_array_extend(rows, json_array_get(run->models, i));
    if (asked->format == CLI_BENCH_JSON)
        return cli_print_json(rows, error);
    cli_progress_clear();
    if (asked->format == CLI_BENCH_MARKDOWN && (asked->models.count > 1 || asked->text_file))
        cli_bench_print_comparison(run->models);
    if (asked->format == CLI_BENCH_CSV && asked->text_file)
        for (size_t i = 0; i < json_array_size(rows); i++)
            cli_bench_print_csv(json_array_get(rows, i), i == 0);
    json_decref(rows);
    return true;
}

// So that a mistyped name fails before anything is measured, and no start is timed with the writing
// of a stand-in.
static bool find_all(session *run, pt_error *error) {
    const request *asked = run->asked;
    for (size_t i = 0; i < asked->against.count; i++)
        if (!pt_peer_open(&run->peers[i], asked->against.items[i], &cli_progress, error))
            return false;
    pt_model_file model;
    for (size_t i = 0; i < asked->models.count; i++)
        if (!pt_model_file_find(&model, asked->models.items[i], &cli_progress, error))
            return false;
    return true;
}

static bool run_all(session *run, pt_span text, pt_error *error) {
    const request *asked = run->asked;
    if (!find_all(run, error))
        return false;
    for (size_t i = 0; i < asked->models.count; i++)
        if (!run_model(run, asked->models.items[i], error))
            return false;
    // Last, so that it heats the device for no test. If it fails, the speeds are still shown.
    bool scored = true;
    for (size_t i = 0; text.data && scored && i < asked->models.count; i++)
        scored = add_perplexity(run, i, text, error);
    if (!show_all(run, error) || !scored)
        return false;
    for (size_t i = 0; i < asked->against.count; i++)
        if (!run->compared[i])
            return PT_FAIL(error, "%s ran none of the tests", run->peers[i].program);
    return true;
}

bool cli_bench(const cli_call *call, pt_error *error) {
    request asked;
    parse(call, &asked);
    size_t size = 0;
    char *text = asked.text_file ? pt_read_text_file(asked.text_file, &size, error) : NULL;
    pt_measuring_lock lock;
    bool finished =
        (text || !asked.text_file) && pt_measuring_lock_take(&lock, &cli_progress, error);
    if (finished) {
        session run = {.asked = &asked, .models = json_array(), .results = json_array()};
        finished = run_all(&run, (pt_span){text, size}, error);
        pt_error unstored;
        if (!pt_bench_results_store(run.results, &unstored))
            cli_note("the results were not kept: %s", unstored.message);
        json_decref(run.results);
        json_decref(run.models);
        pt_measuring_lock_release(&lock);
    }
    free(text);
    return finished;
}
