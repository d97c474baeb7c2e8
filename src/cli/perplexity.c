#include <stdlib.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "cli/text.h"
#include "store/lock.h"
#include "text/text_file.h"
#include "tune/perplexity.h"

typedef struct request {
    const char *model;
    const char *file;
    const char *base;
    pt_overrides overrides;
    size_t max_chunks;
    bool json;
} request;

static request parse(const cli_call *call) {
    request wanted = {0};
    int64_t chunks = -1;
    bool divergence = false;
    const cli_option options[] = {
        CLI_MODEL_OPTION(&wanted.model),
        CLI_OPTION("-f, --file", "FILE", cli_text, &wanted.file, "the text to predict"),
        CLI_OPTION("-c, --ctx-size", "N", cli_count, &wanted.overrides.context,
                   "tokens in a chunk: the base file's, or 512",
                   CLI_RANGE(PT_MIN_CHUNK_TOKENS, CLI_MAX_CONTEXT)),
        CLI_OPTION("--chunks", "N", cli_integer, &chunks, "the most chunks to score; -1 for all",
                   CLI_RANGE(-1, INT32_MAX)),
        CLI_FLAG("--kl-divergence", &divergence, "compare the predictions with the base file's"),
        CLI_OPTION("--kl-divergence-base", "FILE", cli_text, &wanted.base,
                   "logits that llama-perplexity saved, with their text"),
        CLI_FLAG("--json", &wanted.json, "print JSON"),
        CLI_ENGINE_OPTIONS(&wanted.overrides),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (divergence != (wanted.base != NULL))
        cli_misuse(call, "--kl-divergence and --kl-divergence-base FILE go together");
    if (!wanted.file && !wanted.base)
        cli_misuse(call, "-f FILE is missing");
    if (chunks == 0)
        cli_misuse(call, "--chunks 0 leaves nothing to score");
    wanted.max_chunks = cli_limit(chunks);
    return wanted;
}

static bool print_json(const pt_perplexity_task *task, const pt_perplexity *result,
                       pt_error *error) {
    json_t *object = json_pack(
        "{sI sI sI sf sf}", "n_ctx", (json_int_t)task->chunk_tokens, "chunks",
        (json_int_t)result->chunks, "scored_tokens", (json_int_t)result->scored_tokens,
        "perplexity", result->perplexity.value, "perplexity_error", result->perplexity.error);
    if (task->base)
        json_object_update_new(object, json_pack("{sf sf sf sf sf}", "base_perplexity",
                                                 result->base_perplexity, "mean_kld",
                                                 result->mean_kld.value, "mean_kld_error",
                                                 result->mean_kld.error, "max_kld", result->max_kld,
                                                 "same_top", result->same_top));
    return cli_print_json(object, error);
}

static void print_table(const pt_perplexity_task *task, const pt_perplexity *result) {
    printf("scored tokens    %zu of %zu x %zu\n", result->scored_tokens, result->chunks,
           task->chunk_tokens);
    printf("perplexity       %.4f +/- %.4f\n", result->perplexity.value, result->perplexity.error);
    if (!task->base)
        return;
    printf("base perplexity  %.4f\n", result->base_perplexity);
    printf("mean KL          %.6f +/- %.6f\n", result->mean_kld.value, result->mean_kld.error);
    printf("largest KL       %.6f\n", result->max_kld);
    printf("same top token   %.1f%%\n", 100 * result->same_top);
}

static bool measure(request *wanted, const pt_span *text, const pt_base_logits *base,
                    pt_error *error) {
    wanted->overrides.needs_logits = true;
    if (wanted->overrides.context == 0)
        wanted->overrides.context = base ? base->chunk_tokens : PT_DEFAULT_CHUNK_TOKENS;
    pt_perplexity_task task = {wanted->overrides.context, wanted->max_chunks, text, base};
    pt_setup setup;
    pt_engine *engine = cli_open_engine(&setup, wanted->model, &wanted->overrides, error);
    if (!engine)
        return false;
    pt_perplexity result;
    bool measured = pt_measure_perplexity(engine, &task, &cli_progress, &result, error);
    pt_engine_close(engine);
    if (!measured)
        return false;
    cli_progress_clear();
    if (wanted->json)
        return print_json(&task, &result, error);
    print_table(&task, &result);
    return true;
}

bool cli_perplexity(const cli_call *call, pt_error *error) {
    request wanted = parse(call);
    size_t size = 0;
    char *text = wanted.file ? pt_read_text_file(wanted.file, &size, error) : NULL;
    pt_base_logits base = {0};
    pt_measuring_lock lock = {-1};
    bool ok =
        (!wanted.file || text) && pt_measuring_lock_share(&lock, &cli_progress, error) &&
        (!wanted.base || pt_base_logits_open(&base, wanted.base, error)) &&
        measure(&wanted, text ? &(pt_span){text, size} : NULL, wanted.base ? &base : NULL, error);
    pt_measuring_lock_release(&lock);
    pt_base_logits_close(&base);
    free(text);
    return ok;
}
