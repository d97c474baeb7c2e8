// Scoring and timing through requests for completions.
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "engine/common.h"
#include "engine/llamacpp/completion.h"

enum { DECODED_KINDS = 32 };

static bool fill_logits(const pt_llama_session *session, const json_t *likeliest, float *logits,
                        pt_error *error) {
    size_t vocabulary = session->engine.info.vocabulary;
    size_t count = pt_min(json_array_size(likeliest), PT_LLAMACPP_SCORED);
    pt_option options[PT_LLAMACPP_SCORED];
    double left = 1;
    float least = 0;
    for (size_t i = 0; i < count; i++) {
        if (!pt_llama_read_option(session, json_array_get(likeliest, i), &options[i], error))
            return false;
        left -= expf(options[i].logprob);
        least = fminf(least, options[i].logprob);
    }
    // Rounding may leave nothing, or more than tokens below the least could hold.
    double each = fmax(left, 1e-7) / (double)pt_max(vocabulary - pt_min(count, vocabulary), 1);
    float rest = fminf((float)log(each), least);
    for (size_t i = 0; i < vocabulary; i++)
        logits[i] = rest;
    for (size_t i = 0; i < count; i++)
        logits[options[i].token] = options[i].logprob;
    return true;
}

bool pt_llama_score(pt_engine *engine, const pt_scoring *scoring, const pt_progress *progress,
                    pt_error *error) {
    pt_llama_session *session = pt_llama_session_of(engine);
    session->text.count = 0;
    float *logits = pt_allocate(engine->info.vocabulary, sizeof *logits, error);
    bool scored = logits != NULL;
    for (size_t at = scoring->first; scored && at < scoring->text.count; at++) {
        double fraction = (double)at / (double)scoring->text.count;
        json_t *likeliest = pt_completion_peek(session, (pt_tokens){scoring->text.items, at + 1},
                                               PT_LLAMACPP_SCORED,
                                               PT_SUBTASK(progress, "scoring", fraction), error);
        scored = likeliest && fill_logits(session, likeliest, logits, error);
        if (scored)
            scoring->on_logits(scoring->context, at, logits);
        json_decref(likeliest);
    }
    free(logits);
    return scored;
}

typedef struct timing {
    const pt_trial *trial;
    pt_trial_times *times;
    double start, last;
    size_t events;
    size_t read; // Of the prompt, by the server's count.
} timing;

// The first token comes from the prefill, and each later one from decoding the one before.
static bool on_event(void *context, json_t *event, pt_error *error) {
    timing *clock = context;
    double now = pt_now();
    if (json_is_true(json_object_get(event, "stop")))
        return clock->events == clock->trial->decode + 1 ||
               PT_FAIL(error, "llama-server wrote %zu of %zu tokens, so its time says nothing",
                       clock->events, clock->trial->decode + 1);
    if (clock->events == 0) {
        clock->times->prefill_seconds = clock->trial->prefill ? now - clock->start : 0;
        pt_json_index(json_object_get(json_object_get(event, "timings"), "prompt_n"), SIZE_MAX,
                      &clock->read);
    } else if (clock->events <= clock->trial->decode) {
        clock->times->decode_seconds += now - clock->last;
        if (clock->trial->token_seconds)
            clock->trial->token_seconds[clock->events - 1] = now - clock->last;
    }
    clock->events++;
    clock->last = now;
    return true;
}

// It cannot be told what to decode, but it can be made to draw among seeded tokens.
static bool time_trial(pt_llama_session *session, const pt_trial *trial, pt_tokens prompt,
                       const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    pt_token_bias biases[DECODED_KINDS];
    pt_random random = {1};
    size_t stretch = pt_max(session->engine.info.vocabulary / DECODED_KINDS, 1);
    size_t kinds = 0;
    for (size_t i = 0; i < DECODED_KINDS; i++) {
        pt_token token = pt_llama_plain_token(
            session, (pt_token)(i * stretch + pt_random_next(&random) % stretch));
        // Two biases on one token would add up, and it alone would be drawn.
        if (kinds == 0 || token > biases[kinds - 1].token)
            biases[kinds++] = (pt_token_bias){token, PT_FORCING_BIAS};
    }
    timing clock = {trial, times, pt_now(), .read = trial->prefill};
    pt_completion completion = {prompt, trial->decode + 1, PT_GREEDY, NULL, on_event, &clock};
    completion.sampling.temperature = 100;
    completion.sampling.top_k = completion.sampling.bias_count = kinds;
    completion.sampling.biases = biases;
    return pt_completion_run(session, &completion, progress, error) &&
           (trial->prefill == 0 || clock.read == trial->prefill ||
            PT_FAIL(error, "llama-server read %zu tokens, not the trial's %zu", clock.read,
                    trial->prefill));
}

// Leaves the server with just `depth` tokens, so that it reads the rest again.
static bool go_back(pt_llama_session *session, pt_tokens depth, const pt_progress *progress,
                    pt_error *error) {
    if (depth.count == 0) {
        session->text.count = 0;
        return true;
    }
    const pt_completion completion = {.prompt = depth, .count = 1, .sampling = PT_GREEDY};
    return pt_completion_run(session, &completion, progress, error);
}

bool pt_llama_measure(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                      pt_trial_times *times, pt_error *error) {
    pt_llama_session *session = pt_llama_session_of(engine);
    if (trial->all_logits)
        return PT_FAIL(error, "llama-server cannot time the logits of a whole batch");
    pt_tokens tokens = pt_trial_tokens(trial, engine->info.vocabulary, error);
    // With nothing to read, it still needs one token to start from.
    pt_tokens prompt = {tokens.items, pt_max(trial->depth + trial->prefill, 1)};
    bool measured = tokens.items &&
                    (trial->prefill == 0 ||
                     go_back(session, (pt_tokens){tokens.items, trial->depth},
                             PT_PROGRESS_PART(progress, "filling the context", 0, 1), error)) &&
                    time_trial(session, trial, prompt,
                               PT_PROGRESS_PART(progress, "measuring", 0, 1), times, error);
    free(tokens.items);
    return measured;
}
