#include "tune/bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/numbers.h"

pt_test_name pt_bench_test_name(const pt_trial *trial) {
    pt_test_name name;
    int length = snprintf(name.text, sizeof name.text, "%s%zu", trial->prefill ? "pp" : "tg",
                          trial->prefill + trial->decode);
    if (trial->depth)
        snprintf(name.text + length, sizeof name.text - (size_t)length, " @ d%zu", trial->depth);
    return name;
}

json_t *pt_peer_outcome_json(const pt_peer *peer, const pt_peer_outcome *outcome) {
    const pt_peer_settings *settings = &outcome->settings;
    return json_pack("{so so sb so ss ss}", "program", pt_json_text(peer->program), "build_commit",
                     (outcome->last.build[0] ? pt_json_text(outcome->last.build) : json_string("")),
                     "flash_attn", settings->flash_attention, "repack",
                     peer->repack_flag ? json_boolean(settings->repack) : json_null(), "type_k",
                     pt_kv_type_name(settings->keys), "type_v", pt_kv_type_name(settings->values));
}

typedef struct tally {
    size_t tokens;
    double seconds;
} tally;

typedef struct runner {
    const pt_bench *bench;
    const pt_progress *progress;
    double began;
    tally done;
    double *token_seconds; // For each token done, in a test of decode.
    size_t capacity;
    pt_error *error;
} runner;

// Without a warm-up, it still reads the depth, which must not be metered.
static bool warm_up(const runner *run, const pt_progress *step) {
    const pt_peer_test *test = &run->bench->test;
    pt_trial trial = test->warm_up ? test->trial : (pt_trial){.depth = test->trial.depth};
    trial.decode = pt_min(trial.decode, 1);
    pt_trial_times times;
    return pt_engine_measure(run->bench->engine, &trial, step, &times, run->error);
}

static bool time_trial(runner *run, const pt_progress *step) {
    pt_trial trial = run->bench->test.trial;
    if (trial.decode && run->done.tokens + trial.decode > run->capacity) {
        run->capacity = 2 * (run->done.tokens + trial.decode);
        double *larger = realloc(run->token_seconds, run->capacity * sizeof *larger);
        if (!larger)
            return PT_FAIL(run->error, "out of memory for the times of %zu tokens", run->capacity);
        run->token_seconds = larger;
    }
    trial.token_seconds = trial.decode ? run->token_seconds + run->done.tokens : NULL;
    pt_trial_times times;
    if (!pt_engine_measure(run->bench->engine, &trial, step, &times, run->error))
        return false;
    run->done.tokens += trial.prefill + trial.decode;
    run->done.seconds += times.prefill_seconds + times.decode_seconds;
    return true;
}

static double rate_since(const runner *run, tally start) {
    return (double)(run->done.tokens - start.tokens) / (run->done.seconds - start.seconds);
}

static double latency_since(const runner *run, tally start, double share) {
    size_t count = run->done.tokens - start.tokens;
    return run->token_seconds ? 1e3 * pt_quantile(run->token_seconds + start.tokens, count, share)
                              : NAN;
}

static pt_stretch sum_up(const runner *run, tally start, pt_power power) {
    return (pt_stretch){.rate = rate_since(run, start),
                        .p50_ms = latency_since(run, start, 0.5),
                        .p95_ms = latency_since(run, start, 0.95),
                        .power = power,
                        .tokens_per_joule = rate_since(run, start) / power.watts,
                        .ended = pt_now() - run->began,
                        .after = pt_sensors_read(run->bench->sensors_root)};
}

static bool sample_ours(runner *run, const pt_progress *step, pt_samples *rates) {
    tally start = run->done;
    // A peer starts afresh for each sample, and leaves our caches cold too.
    if ((run->bench->peer_count > 0 && !warm_up(run, step)) || !time_trial(run, step))
        return false;
    pt_samples_add(rates, rate_since(run, start));
    return true;
}

// A peer that fails drops out, and takes its samples with it. Only cancelling stops the test.
static bool drop_out(pt_peer_outcome *outcome, const pt_error *error) {
    outcome->failure = *error;
    outcome->rates.count = 0;
    return !error->cancelled;
}

// Our engine is idle while a peer holds a copy of the model, and reloads in its warm-up.
static void make_room_for_peer(pt_engine *engine) {
    pt_memory left;
    do {
        left = pt_memory_read(NULL);
        left.available_bytes -=
            pt_min(left.available_bytes, pt_engine_describe(engine)->weight_bytes);
    } while (pt_engine_relieve(engine, left) != PT_RELEASED_NOTHING);
}

static bool sample_peer(const pt_peer *peer, const pt_bench *bench, const pt_progress *progress,
                        pt_peer_outcome *outcome, pt_error *error) {
    if (outcome->failure.message[0])
        return true;
    make_room_for_peer(bench->engine);
    if (!pt_peer_measure(peer, &bench->test, outcome->settings, progress, &outcome->last, error))
        return drop_out(outcome, error);
    pt_samples_add(&outcome->rates, outcome->last.rate);
    return true;
}

static bool prepare_peers(const pt_bench *bench, const pt_progress *progress,
                          pt_bench_result *result, pt_error *error) {
    char task[128];
    snprintf(task, sizeof task, "%s, finding the peers' best settings",
             pt_bench_test_name(&bench->test.trial).text);
    for (size_t i = 0; i < bench->peer_count; i++) {
        const pt_progress *step = PT_SUBTASK(progress, task, (double)i / (double)bench->peer_count);
        pt_peer_outcome *outcome = &result->peers[i];
        make_room_for_peer(bench->engine);
        if (!pt_peer_find_best(&bench->peers[i], &bench->test, step, &outcome->settings, error) &&
            !drop_out(outcome, error))
            return false;
    }
    return true;
}

static bool repeat(runner *run, const char *name, pt_bench_result *result) {
    const pt_bench *bench = run->bench;
    size_t sides = bench->peer_count + 1;
    size_t turns = bench->repetitions * sides;
    for (size_t turn = 0; turn < turns; turn++) {
        const pt_progress *step = PT_SUBTASK(run->progress, name, (double)turn / (double)turns);
        size_t side = pt_interleave(turn / sides, turn % sides, sides);
        if (side == 0 ? !sample_ours(run, step, &result->rates)
                      : !sample_peer(&bench->peers[side - 1], bench, step, &result->peers[side - 1],
                                     run->error))
            return false;
    }
    return true;
}

// Whole trials, until one ends `until` seconds or more after the test began.
static bool run_window(runner *run, const char *name, double until, pt_stretch *window) {
    const pt_bench *bench = run->bench;
    tally start = run->done;
    pt_power_meter *meter = pt_power_meter_start(bench->sensors_root);
    bool timed;
    do {
        double fraction = fmin(1, (pt_now() - run->began) / bench->sustained_seconds);
        timed = time_trial(run, PT_SUBTASK(run->progress, name, fraction));
    } while (timed && pt_now() - run->began < until);
    pt_power power = pt_power_meter_stop(meter);
    if (timed)
        *window = sum_up(run, start, power);
    return timed;
}

static bool sustain(runner *run, const char *name, pt_bench_result *result) {
    double length = run->bench->sustained_seconds / PT_SUSTAINED_WINDOWS;
    for (size_t passed = 0; passed < PT_SUSTAINED_WINDOWS;) {
        pt_stretch *window = &result->windows[result->window_count++];
        if (!run_window(run, name, (double)(passed + 1) * length, window))
            return false;
        pt_samples_add(&result->rates, window->rate);
        passed = pt_max(passed + 1, (size_t)(window->ended / length));
    }
    return true;
}

static bool recover(runner *run, pt_stretch *window) {
    const pt_bench *bench = run->bench;
    return pt_progress_wait(PT_PROGRESS_PART(run->progress, "resting", 0, 1), bench->rest_seconds,
                            run->error) &&
           warm_up(run, PT_SUBTASK(run->progress, "recovery", 0)) &&
           run_window(run, "recovery",
                      pt_now() - run->began + bench->sustained_seconds / PT_SUSTAINED_WINDOWS,
                      window);
}

static bool run_test(runner *run, pt_bench_result *result) {
    const pt_bench *bench = run->bench;
    pt_test_name name = pt_bench_test_name(&bench->test.trial);
    bool alone = bench->peer_count == 0;
    bool sustained = bench->sustained_seconds > 0;
    if (!prepare_peers(bench, run->progress, result, run->error) ||
        (alone && !warm_up(run, PT_SUBTASK(run->progress, name.text, 0))))
        return false;
    result->before = pt_sensors_read(bench->sensors_root);
    run->began = pt_now();
    pt_power_meter *meter = pt_power_meter_start(bench->sensors_root);
    bool timed = sustained ? sustain(run, name.text, result) : repeat(run, name.text, result);
    pt_power power = pt_power_meter_stop(meter);
    if (!timed)
        return false;
    if (!alone && !power.unavailable)
        power = (pt_power){NAN, "peers ran between the samples"};
    result->whole = sum_up(run, (tally){0}, power);
    return !sustained || recover(run, &result->recovered);
}

bool pt_bench_run(const pt_bench *bench, const pt_progress *progress, pt_bench_result *result,
                  pt_error *error) {
    memset(result, 0, sizeof *result);
    runner run = {.bench = bench, .progress = progress, .error = error};
    bool finished = run_test(&run, result);
    free(run.token_seconds);
    return finished;
}
