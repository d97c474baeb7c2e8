#include "engine/native/tasks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/common.h"

bool pt_session_score(pt_session *session, const pt_scoring *scoring, const pt_progress *progress,
                      pt_error *error) {
    pt_session_keep_shared(session, (pt_tokens){0});
    size_t wanted = scoring->text.count - pt_min(scoring->first, scoring->text.count);
    pt_reading reading = {scoring->text,    wanted,    scoring->on_logits,
                          scoring->context, "scoring", 0};
    return pt_session_read(session, &reading, progress, error);
}

static bool run_trial(pt_session *session, const pt_trial *trial, pt_tokens tokens,
                      const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    size_t kept = pt_session_keep_shared(session, pt_tokens_slice(tokens, 0, trial->depth));
    pt_state_mark(&session->pass.state, trial->depth, false);
    pt_reading reading = {.tokens = pt_tokens_slice(tokens, kept, trial->depth),
                          .task = "filling the context"};
    if (!pt_session_read(session, &reading, progress, error))
        return false;

    reading =
        (pt_reading){.tokens = pt_tokens_slice(tokens, trial->depth, trial->depth + trial->prefill),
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
        reading.tokens = pt_tokens_slice(tokens, at, at + 1);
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
    pt_tokens tokens = pt_trial_tokens(trial, session->pass.model->plan.vocabulary, error);
    if (!tokens.items)
        return false;
    bool measured = run_trial(session, trial, tokens, progress, times, error);
    free(tokens.items);
    return measured;
}
