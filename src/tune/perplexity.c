#include "tune/perplexity.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

// The base file clamps very small probabilities, so llama-perplexity leaves out those below this.
static const float least_log_probability = -16;

typedef struct sums {
    double values;
    double squares;
} sums;

typedef struct measurement {
    const pt_perplexity_task *task;
    const pt_progress *progress;
    size_t vocabulary;
    size_t chunks;
    size_t chunk;
    pt_token *tokens; // Of that chunk.

    size_t count;
    sums surprise; // -ln p of each token that really came next.
    sums kld;
    double base_surprise;
    double max_kld;
    size_t same_top;
    bool base_damaged;
} measurement;

static void add(sums *total, double value) {
    total->values += value;
    total->squares += value * value;
}

static pt_estimate mean_of(sums total, size_t count) {
    double mean = total.values / (double)count;
    double variance = fmax(0, (total.squares / (double)count) - (mean * mean));
    return (pt_estimate){mean, count > 1 ? sqrt(variance / (double)(count - 1)) : 0};
}

static void compare_with_base(measurement *job, size_t position, const float *logits, size_t top,
                              double log_total) {
    const pt_base_row *row = pt_base_logits_row(job->task->base, job->chunk, position);
    double kld = 0;
    double probability = 0;
    bool same_top = true;
    for (size_t i = 0; i < job->vocabulary; i++) {
        float log_base = row->floor + (row->step * (float)row->levels[i]);
        if (log_base <= least_log_probability)
            continue;
        float base = expf(log_base);
        probability += base;
        kld += base * (log_base - (logits[i] - log_total));
        same_top &= row->levels[i] <= row->levels[top];
    }
    job->base_damaged |= !(fabs(probability - 1) < 0.05);
    add(&job->kld, kld);
    job->max_kld = fmax(job->max_kld, kld);
    job->same_top += same_top;
    job->base_surprise -= row->floor + (row->step * (float)row->levels[job->tokens[position + 1]]);
}

static void score_position(void *context, size_t position, const float *logits) {
    measurement *job = context;
    size_t top = 0;
    for (size_t i = 1; i < job->vocabulary; i++)
        top = logits[i] > logits[top] ? i : top;
    double total = 0;
    for (size_t i = 0; i < job->vocabulary; i++)
        total += expf(logits[i] - logits[top]);
    double log_total = logits[top] + log(total);

    job->count++;
    add(&job->surprise, log_total - logits[job->tokens[position + 1]]);
    if (job->task->base)
        compare_with_base(job, position, logits, top, log_total);
}

// *bos is -1 for a model that puts nothing before a text.
static bool find_bos(pt_engine *engine, pt_token *bos, pt_error *error) {
    pt_span text = pt_span_of("a");
    pt_tokens plain = {0};
    pt_tokens full = {0};
    bool ok =
        pt_engine_tokenize(engine, text, (pt_encode_options){0}, &plain, error) &&
        pt_engine_tokenize(engine, text, (pt_encode_options){.add_special = true}, &full, error);
    *bos = ok && full.items[0] != plain.items[0] ? full.items[0] : -1;
    free(plain.items);
    free(full.items);
    return ok;
}

static bool score_chunks(pt_engine *engine, measurement *job, const pt_token *text,
                         pt_error *error) {
    size_t size = job->task->chunk_tokens;
    pt_token bos;
    job->tokens = pt_allocate(size, sizeof *job->tokens, error);
    bool ok = job->tokens && find_bos(engine, &bos, error);
    // The last token is only predicted, never read.
    pt_scoring scoring = {{job->tokens, size - 1}, pt_first_scored(size), score_position, job};
    for (; ok && job->chunk < job->chunks; job->chunk++) {
        memcpy(job->tokens, text + (job->chunk * size), size * sizeof *text);
        if (bos >= 0)
            job->tokens[0] = bos;
        const pt_progress *step = PT_PROGRESS_PART(job->progress, "scoring the text",
                                                   (double)job->chunk / (double)job->chunks,
                                                   (double)(job->chunk + 1) / (double)job->chunks);
        ok = pt_engine_score(engine, &scoring, step, error);
    }
    free(job->tokens);
    return ok;
}

// Sets job->chunks from the base if there is one, else from the text.
static bool count_chunks(measurement *job, pt_tokens text, pt_error *error) {
    const pt_perplexity_task *task = job->task;
    const pt_base_logits *base = task->base;
    if (task->chunk_tokens < PT_MIN_CHUNK_TOKENS)
        return PT_FAIL(error, "a chunk of %zu tokens has nothing to score; the least is %d",
                       task->chunk_tokens, PT_MIN_CHUNK_TOKENS);
    job->chunks = pt_min(task->max_chunks, base ? base->chunks : text.count / task->chunk_tokens);
    if (!base)
        return job->chunks > 0 || PT_FAIL(error, "the text has %zu tokens, and one chunk needs %zu",
                                          text.count, task->chunk_tokens);

    if (base->chunk_tokens != task->chunk_tokens)
        return PT_FAIL(error, "%s was made with chunks of %zu tokens, not %zu", base->path,
                       base->chunk_tokens, task->chunk_tokens);
    if (base->vocabulary != job->vocabulary)
        return PT_FAIL(error, "%s is for a vocabulary of %zu tokens, and the model's has %zu",
                       base->path, base->vocabulary, job->vocabulary);
    for (size_t i = 0; task->text && i < job->chunks * task->chunk_tokens; i++)
        if (i == text.count || text.items[i] != base->tokens[i])
            return PT_FAIL(error,
                           "%s holds another text, from token %zu on; give none to use its own",
                           base->path, i);
    return true;
}

static bool summarize(const measurement *job, pt_perplexity *result, pt_error *error) {
    pt_estimate surprise = mean_of(job->surprise, job->count);
    double perplexity = exp(surprise.value);
    *result = (pt_perplexity){
        .chunks = job->chunks,
        .scored_tokens = job->count,
        .perplexity = {perplexity, perplexity * surprise.error},
        .base_perplexity = exp(job->base_surprise / (double)job->count),
        .mean_kld = mean_of(job->kld, job->count),
        .max_kld = job->max_kld,
        .same_top = (double)job->same_top / (double)job->count,
    };
    if (job->base_damaged || !isfinite(result->base_perplexity))
        return PT_FAIL(error, "%s is damaged: its probabilities do not add up to 1",
                       job->task->base->path);
    return (isfinite(result->perplexity.error) && isfinite(result->mean_kld.value)) ||
           PT_FAIL(error, "the model's logits are infinite or not numbers");
}

bool pt_measure_perplexity(pt_engine *engine, const pt_perplexity_task *task,
                           const pt_progress *progress, pt_perplexity *result, pt_error *error) {
    measurement job = {
        .task = task, .progress = progress, .vocabulary = pt_engine_describe(engine)->vocabulary};
    pt_tokens text = {0};
    pt_encode_options options = {.add_special = true};
    bool ok = (!task->text || pt_engine_tokenize(engine, *task->text, options, &text, error)) &&
              count_chunks(&job, text, error) &&
              score_chunks(engine, &job, task->base ? task->base->tokens : text.items, error) &&
              summarize(&job, result, error);
    free(text.items);
    return ok;
}
