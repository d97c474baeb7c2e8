// A pass reads the last chosen token and a draft of those after it. Each token is still sampled
// from its own logits, in order, and the draft only decides whether the next logits are at hand. As
// a short batch has the bits of single tokens, the reply is the same with any draft or none.
#include "engine/native/generate.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "engine/native/drafter.h"
#include "engine/native/sampler.h"

typedef struct writer {
    pt_session *session;
    const pt_tokenizer *tokenizer;
    const pt_generation *generation;
    pt_generation_report *report;
    pt_sampler *sampler;
    pt_constraint *constraint; // NULL without a grammar.
    float *raw_logits;         // NULL without logprobs.
    pt_tokens banned;
    pt_drafter drafter;
    pt_token batch[PT_SHORT_BATCH]; // The last pass's.
    size_t batch_count;
    size_t row; // Of the batch: the token that the text ends in.
} writer;

enum { FEW_TOKENS = 32 }; // Reading as many again costs less than avoiding it.

// The text so far, with the drafted tokens that have turned out right.
static pt_tokens text_of(const writer *job) {
    return (pt_tokens){job->session->text.items, job->session->text.count + job->row};
}

// A prompt's tokens all take prefill's arithmetic, so that a seed gives the same reply however much
// of the prompt was read before. The last is always read again, for its logits.
static size_t reusable_tokens(const pt_session *session, pt_tokens prompt) {
    size_t again = session->config.batch < PT_LONG_BATCH ? 1 : PT_LONG_BATCH;
    return prompt.count - pt_min(again, prompt.count);
}

// The length of the prompt's first message, which is usually the system's.
static size_t opening_of(const pt_tokenizer *tokenizer, pt_tokens prompt) {
    size_t length = 1;
    while (length < prompt.count && !pt_tokenizer_is_end(tokenizer, prompt.items[length - 1]))
        length++;
    return length;
}

// Goes back to what the prompt can use. Snapshots are then asked for where later prompts may go
// back to: after its opening, where it left the old text, and just before its end.
static size_t turn_to(const writer *job, pt_tokens prompt, bool only_reads) {
    pt_session *session = job->session;
    pt_state *state = &session->pass.state;
    size_t shared = pt_tokens_shared(session->text, pt_tokens_slice(prompt, 0, prompt.count - 1));
    size_t reusable = reusable_tokens(session, prompt);
    size_t wanted = pt_min(shared, reusable);
    // A short batch is better than going back far for a long one.
    if (pt_state_reach(state, shared) > pt_state_reach(state, wanted) + FEW_TOKENS)
        wanted = shared;
    size_t kept = pt_session_keep_shared(session, pt_tokens_slice(prompt, 0, wanted));
    size_t opening = only_reads ? 0 : opening_of(job->tokenizer, prompt);
    const size_t forks[] = {pt_min(opening, wanted), pt_max(opening, wanted)};
    for (size_t i = 0, last = kept; i < PT_COUNT(forks); i++)
        if (forks[i] > last + FEW_TOKENS && forks[i] < reusable)
            pt_state_mark(state, last = forks[i], false);
    pt_state_mark(state, pt_max(reusable, kept), only_reads);
    return kept;
}

static bool read_prompt(writer *job, const pt_progress *progress, pt_error *error) {
    double start = pt_now();
    pt_tokens prompt = job->generation->prompt;
    size_t reused = turn_to(job, prompt, job->generation->decoding.max_tokens == 0);
    pt_reading reading = {.tokens = pt_tokens_slice(prompt, reused, prompt.count),
                          .wanted = job->generation->decoding.max_tokens > 0,
                          .task = "reading the prompt"};
    bool read = pt_session_read(job->session, &reading, progress, error);
    job->report->reused_tokens = reused;
    job->report->prefill_seconds = pt_now() - start;
    return read;
}

static bool choose(writer *job, pt_token *token, pt_error *error) {
    float *logits = pt_session_logits(job->session, job->row);
    if (job->raw_logits)
        memcpy(job->raw_logits, logits, pt_tokenizer_size(job->tokenizer) * sizeof *logits);
    if (job->constraint && !pt_constraint_mask(job->constraint, logits, error))
        return false;
    for (size_t i = 0; i < job->banned.count; i++)
        logits[job->banned.items[i]] = -INFINITY;
    const pt_model *model = job->session->pass.model;
    for (size_t i = 0; i < model->suppressed_count; i++)
        logits[model->suppressed[i]] = -INFINITY;
    pt_tokens text = text_of(job);
    *token = pt_sampler_choose(job->sampler, logits, text.items, text.count);
    return !job->constraint || pt_tokenizer_is_end(job->tokenizer, *token) ||
           pt_constraint_accept(job->constraint, *token, error);
}

static pt_option describe(const writer *job, pt_token token, float excess) {
    return (pt_option){token, pt_tokenizer_label(job->tokenizer, token),
                       job->raw_logits ? job->raw_logits[token] - excess : 0};
}

static bool deliver(writer *job, pt_token token) {
    pt_token likeliest[PT_MAX_ALTERNATIVES];
    pt_option alternatives[PT_MAX_ALTERNATIVES];
    size_t count = job->raw_logits ? job->generation->decoding.alternatives : 0;
    float excess =
        job->raw_logits ? pt_sampler_rank(job->sampler, job->raw_logits, likeliest, &count) : 0;
    for (size_t i = 0; i < count; i++)
        alternatives[i] = describe(job, likeliest[i], excess);
    pt_written written = {describe(job, token, excess),
                          pt_tokenizer_is_control(job->tokenizer, token), alternatives, count};
    job->report->generated_tokens++;
    return job->generation->on_token(job->generation->context, &written);
}

static void run_pass(writer *job, pt_token token) {
    pt_session *session = job->session;
    pt_session_confirm(session, job->row);
    size_t position = session->text.count;
    size_t room = pt_min(pt_min(session->config.batch, session->config.context - position),
                         job->generation->decoding.max_tokens - job->report->generated_tokens);
    size_t drafted =
        pt_drafter_propose(&job->drafter, session->text, token, room - 1, job->batch + 1);
    job->batch[0] = token;
    job->batch_count = 1 + drafted;
    job->row = 0;

    double start = pt_now();
    pt_reading reading = {
        .tokens = {job->batch, job->batch_count}, .wanted = job->batch_count, .drafted = drafted};
    // With no progress to cancel it, it cannot fail.
    pt_session_read(session, &reading, NULL, NULL);
    pt_drafter_time_pass(&job->drafter, drafted, pt_now() - start);
    job->report->drafted_tokens += drafted;
}

// Adds the token to the text, and leaves the logits after it in the writer's row.
static void advance(writer *job, pt_token token) {
    if (!job->generation->decoding.no_speculation)
        pt_drafter_follow(&job->drafter, text_of(job), token);
    job->report->decoded_tokens++;
    if (job->row + 1 < job->batch_count && job->batch[job->row + 1] == token) {
        job->row++;
        job->report->accepted_tokens++;
    } else {
        run_pass(job, token);
    }
}

// Delivers the token. True, with the report's finish set, if no other may follow it.
static bool ends_reply(writer *job, pt_token token) {
    pt_generation_report *report = job->report;
    if (pt_tokenizer_is_end(job->tokenizer, token))
        report->finish = PT_FINISH_END_OF_TEXT;
    else if (!deliver(job, token))
        report->finish = PT_FINISH_STOPPED;
    else if (report->generated_tokens == job->generation->decoding.max_tokens)
        report->finish = PT_FINISH_MAX_TOKENS;
    else if (text_of(job).count == job->session->config.context)
        report->finish = PT_FINISH_CONTEXT_FULL;
    else
        return false;
    return true;
}

static bool write_reply(writer *job, pt_error *error) {
    if (job->generation->decoding.max_tokens == 0) {
        job->report->finish = PT_FINISH_MAX_TOKENS;
        return true;
    }
    for (pt_token token; choose(job, &token, error); advance(job, token))
        if (ends_reply(job, token))
            return true;
    return false;
}

static bool ban_ends(writer *job, size_t vocabulary, pt_error *error) {
    job->banned.items = pt_allocate(vocabulary, sizeof(pt_token), error);
    for (pt_token token = 0; job->banned.items && (size_t)token < vocabulary; token++)
        if (pt_tokenizer_is_end(job->tokenizer, token))
            job->banned.items[job->banned.count++] = token;
    return job->banned.items != NULL;
}

static bool equip(writer *job, const pt_token_tree *tree, pt_error *error) {
    const pt_generation *generation = job->generation;
    size_t vocabulary = pt_tokenizer_size(job->tokenizer);
    if (generation->grammar) {
        job->constraint = pt_constraint_create(tree, pt_span_of(generation->grammar), error);
        if (!job->constraint)
            return false;
    }
    if (generation->decoding.logprobs) {
        job->raw_logits = pt_allocate(vocabulary, sizeof(float), error);
        if (!job->raw_logits)
            return false;
    }
    if (generation->decoding.never_ends && !ban_ends(job, vocabulary, error))
        return false;
    job->sampler = pt_sampler_create(&generation->decoding.sampling, vocabulary, error);
    return job->sampler != NULL;
}

bool pt_session_generate(pt_session *session, const pt_tokenizer *tokenizer,
                         const pt_token_tree *tree, const pt_generation *generation,
                         const pt_progress *progress, pt_generation_report *report,
                         pt_error *error) {
    writer job = {session, tokenizer, generation, report, .drafter = pt_drafter_start()};
    bool ok = equip(&job, tree, error) && read_prompt(&job, progress, error);
    if (ok) {
        double start = pt_now();
        ok = write_reply(&job, error);
        pt_session_confirm(session, job.row);
        report->decode_seconds = pt_now() - start;
    }
    pt_sampler_free(job.sampler);
    pt_constraint_free(job.constraint);
    free(job.raw_logits);
    free(job.banned.items);
    return ok;
}
