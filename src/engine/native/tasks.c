#include "engine/native/tasks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/common.h"
#include "engine/native/sampler.h"

static pt_tokens slice(pt_tokens tokens, size_t first, size_t end) {
    return (pt_tokens){tokens.items + first, end - first};
}

static bool read_prompt(pt_session *session, pt_tokens prompt, const pt_progress *progress,
                        pt_generation_report *report, pt_error *error) {
    double start = pt_now();
    // The last token is always read again, for its logits.
    report->reused_tokens = pt_session_keep_shared(session, slice(prompt, 0, prompt.count - 1));
    pt_reading reading = {.tokens = slice(prompt, report->reused_tokens, prompt.count),
                          .wanted = 1,
                          .task = "reading the prompt"};
    bool read = pt_session_read(session, &reading, progress, error);
    report->prefill_seconds = pt_now() - start;
    return read;
}

static pt_finish write_reply(pt_session *session, const pt_tokenizer *tokenizer,
                             const pt_generation *generation, pt_sampler *sampler,
                             pt_generation_report *report) {
    while (report->generated_tokens < generation->decoding.max_tokens) {
        pt_token token = pt_sampler_choose(sampler, pt_session_logits(session), session->text.items,
                                           session->text.count);
        if (pt_tokenizer_is_end(tokenizer, token))
            return PT_FINISH_END_OF_TEXT;
        report->generated_tokens++;
        pt_written written = {.chosen = {token, pt_tokenizer_label(tokenizer, token), 0},
                              .is_control = pt_tokenizer_is_control(tokenizer, token)};
        if (!generation->on_token(generation->context, &written))
            return PT_FINISH_STOPPED;
        if (report->generated_tokens == generation->decoding.max_tokens)
            break;
        if (session->text.count == session->config.context)
            return PT_FINISH_CONTEXT_FULL;
        // With no progress to cancel it, a reading cannot fail.
        pt_session_read(session, &(pt_reading){.tokens = {&token, 1}, .wanted = 1}, NULL, NULL);
        report->decoded_tokens++;
    }
    return PT_FINISH_MAX_TOKENS;
}

bool pt_session_generate(pt_session *session, const pt_tokenizer *tokenizer,
                         const pt_generation *generation, const pt_progress *progress,
                         pt_generation_report *report, pt_error *error) {
    pt_sampler *sampler =
        pt_sampler_create(&generation->decoding.sampling, session->pass.model->vocabulary, error);
    bool read = sampler && read_prompt(session, generation->prompt, progress, report, error);
    if (read) {
        double start = pt_now();
        report->finish = write_reply(session, tokenizer, generation, sampler, report);
        report->decode_seconds = pt_now() - start;
    }
    pt_sampler_free(sampler);
    return read;
}

bool pt_session_score(pt_session *session, const pt_scoring *scoring, const pt_progress *progress,
                      pt_error *error) {
    session->text.count = 0;
    size_t wanted = scoring->text.count - pt_min(scoring->first, scoring->text.count);
    pt_reading reading = {scoring->text, wanted, scoring->on_logits, scoring->context, "scoring"};
    return pt_session_read(session, &reading, progress, error);
}

static bool run_trial(pt_session *session, const pt_trial *trial, pt_tokens tokens,
                      const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    size_t kept = pt_session_keep_shared(session, slice(tokens, 0, trial->depth));
    pt_reading reading = {.tokens = slice(tokens, kept, trial->depth),
                          .task = "filling the context"};
    if (!pt_session_read(session, &reading, progress, error))
        return false;

    reading = (pt_reading){.tokens = slice(tokens, trial->depth, trial->depth + trial->prefill),
                           .wanted = trial->all_logits ? trial->prefill : 1,
                           .task = "measuring"};
    double start = pt_now();
    if (!pt_session_read(session, &reading, progress, error))
        return false;
    times->prefill_seconds = trial->prefill ? pt_now() - start : 0;

    reading.wanted = 1;
    start = pt_now();
    for (size_t i = 0; i < trial->decode; i++) {
        size_t at = trial->depth + trial->prefill + i;
        reading.tokens = slice(tokens, at, at + 1);
        if (!pt_session_read(session, &reading, progress, error))
            return false;
        double elapsed = pt_now() - start;
        if (trial->token_seconds)
            trial->token_seconds[i] = elapsed - times->decode_seconds;
        times->decode_seconds = elapsed;
    }
    return true;
}

bool pt_session_measure(pt_session *session, const pt_trial *trial, const pt_progress *progress,
                        pt_trial_times *times, pt_error *error) {
    pt_tokens tokens = pt_trial_tokens(trial, session->pass.model->vocabulary, error);
    if (!tokens.items)
        return false;
    bool measured = run_trial(session, trial, tokens, progress, times, error);
    free(tokens.items);
    return measured;
}
