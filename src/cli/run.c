#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/text.h"
#include "store/lock.h"
#include "text/text_file.h"

typedef struct request {
    const char *model;
    cli_text_source source;
    pt_overrides overrides;
    pt_sampling sampling;
    size_t max_tokens;
} request;

static request parse(const cli_call *call) {
    request wanted = {.sampling = PT_DEFAULT_SAMPLING};
    pt_sampling *sampling = &wanted.sampling;
    bool raw = false;
    int64_t max_tokens = -1;
    int64_t seed = -1;
    int64_t window = (int64_t)sampling->penalty_window;
    const cli_option options[] = {
        CLI_MODEL_OPTION(&wanted.model),
        CLI_TEXT_OPTIONS(&wanted.source),
        CLI_FLAG("--raw", &raw, "continue the text as it is, with no chat template"),
        CLI_OPTION("-n, --predict, --n-predict", "N", cli_integer, &max_tokens,
                   "the most tokens to write; -1 for no limit", CLI_RANGE(-1, INT32_MAX)),
        CLI_OPTION("--temp, --temperature", "T", cli_float, &sampling->temperature,
                   "0 always takes the likeliest token", CLI_RANGE(0, 1000)),
        CLI_OPTION("--top-k", "N", cli_count, &sampling->top_k,
                   "choose among the N likeliest tokens; 0 for all", CLI_RANGE(0, INT32_MAX)),
        CLI_OPTION("--top-p", "P", cli_float, &sampling->top_p,
                   "choose among the likeliest tokens that add up to P", CLI_RANGE(0, 1)),
        CLI_OPTION("--min-p", "P", cli_float, &sampling->min_p,
                   "skip tokens under P times as likely as the best", CLI_RANGE(0, 1)),
        CLI_OPTION("--repeat-last-n", "N", cli_integer, &window,
                   "tokens that the penalties look back on; -1 for all", CLI_RANGE(-1, INT32_MAX)),
        CLI_OPTION("--repeat-penalty", "X", cli_float, &sampling->repeat_penalty,
                   "divides a repeated token's logit", CLI_RANGE(0.001, 1000)),
        CLI_OPTION("--frequency-penalty", "X", cli_float, &sampling->frequency_penalty,
                   "lowers a token's logit for each use", CLI_RANGE(-1000, 1000)),
        CLI_OPTION("--presence-penalty", "X", cli_float, &sampling->presence_penalty,
                   "lowers a used token's logit once", CLI_RANGE(-1000, 1000)),
        CLI_OPTION("-s, --seed", "N", cli_integer, &seed, "repeats a run; -1 for a new one",
                   CLI_RANGE(-1, UINT32_MAX)),
        CLI_FITTED_CONTEXT_OPTION(&wanted.overrides),
        CLI_ENGINE_OPTIONS(&wanted.overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    cli_require_text(call, &wanted.source);
    if (!raw)
        cli_misuse(call, "chat templates are not supported yet: pass --raw to continue the text "
                         "as it is");
    wanted.max_tokens = cli_limit(max_tokens);
    sampling->penalty_window = cli_limit(window);
    sampling->seed = seed < 0 ? pt_fresh_seed() : (uint64_t)seed;
    return wanted;
}

static bool print_piece(void *output, const pt_written *written) {
    cli_progress_hide();
    if (!written->is_control)
        pt_utf8_stream_write(output, written->chosen.piece);
    return fflush(stdout) == 0 && !cli_interrupted();
}

static double rate(size_t tokens, double seconds) {
    return seconds > 0 ? (double)tokens / seconds : 0;
}

static void print_summary(const pt_setup *setup, const pt_generation *generation,
                          const pt_generation_report *report) {
    if (report->finish == PT_FINISH_CONTEXT_FULL)
        cli_note("the context is full; -c makes it larger");
    cli_note_settings(setup);
    size_t read = generation->prompt.count - report->reused_tokens;
    cli_note("read %zu tokens at %.1f/s, wrote %zu at %.1f/s, seed %" PRIu64, read,
             rate(read, report->prefill_seconds), report->generated_tokens,
             rate(report->decoded_tokens, report->decode_seconds),
             generation->decoding.sampling.seed);
}

static bool continue_text(const request *wanted, pt_span text, pt_error *error) {
    pt_setup setup;
    pt_engine *engine = cli_open_fitted_engine(&setup, wanted->model, &wanted->overrides, error);
    if (!engine)
        return false;
    pt_utf8_stream output = cli_text_output();
    pt_generation generation = {
        .decoding = {.max_tokens = wanted->max_tokens, .sampling = wanted->sampling},
        .on_token = print_piece,
        .context = &output};
    pt_encode_options options = {.add_special = true, .parse_special = true};
    pt_generation_report report;
    bool ok = pt_engine_tokenize(engine, text, options, &generation.prompt, error) &&
              pt_engine_generate(engine, &generation, &cli_progress, &report, error);
    cli_progress_clear();
    pt_utf8_stream_finish(&output);
    if (ok || cli_interrupted())
        print_piece(&output, &(pt_written){.chosen.piece = pt_span_of("\n")});
    if (ok)
        print_summary(&setup, &generation, &report);
    free(generation.prompt.items);
    pt_engine_close(engine);
    return ok;
}

static bool continue_file(const request *wanted, pt_error *error) {
    size_t size;
    char *text = pt_read_text_file(wanted->source.file, &size, error);
    bool ok = text && continue_text(wanted, (pt_span){text, size}, error);
    free(text);
    return ok;
}

bool cli_run(const cli_call *call, pt_error *error) {
    request wanted = parse(call);
    pt_measuring_lock lock;
    if (!pt_measuring_lock_share(&lock, &cli_progress, error))
        return false;
    bool ok = wanted.source.text ? continue_text(&wanted, pt_span_of(wanted.source.text), error)
                                 : continue_file(&wanted, error);
    pt_measuring_lock_release(&lock);
    return ok;
}
