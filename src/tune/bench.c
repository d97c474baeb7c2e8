#include "tune/bench.h"

#include <stdio.h>

#include "base/numbers.h"
#include "tune/subtask.h"

pt_test_name pt_bench_test_name(const pt_trial *trial) {
    pt_test_name name;
    int length = snprintf(name.text, sizeof name.text, "%s%zu", trial->prefill ? "pp" : "tg",
                          trial->prefill + trial->decode);
    if (trial->depth)
        snprintf(name.text + length, sizeof name.text - (size_t)length, " @ d%zu", trial->depth);
    return name;
}

static bool sample_ours(const pt_bench *bench, const pt_progress *progress, pt_samples *rates,
                        pt_error *error) {
    const pt_trial *trial = &bench->test.trial;
    pt_trial warm_up = *trial;
    warm_up.decode = pt_min(trial->decode, 1);
    // A peer starts afresh for each sample, and leaves our caches cold too.
    bool cold = rates->count == 0 || bench->peer_count > 0;
    pt_trial_times times;
    if (bench->test.warm_up && cold &&
        !pt_engine_measure(bench->engine, &warm_up, progress, &times, error))
        return false;
    if (!pt_engine_measure(bench->engine, trial, progress, &times, error))
        return false;
    pt_samples_add(rates, trial->prefill ? (double)trial->prefill / times.prefill_seconds
                                         : (double)trial->decode / times.decode_seconds);
    return true;
}

// A peer that fails drops out, and takes its samples with it. Only cancelling stops the test.
static bool drop_out(pt_peer_outcome *outcome, const pt_error *error) {
    outcome->failure = *error;
    outcome->rates.count = 0;
    return !error->cancelled;
}

static bool sample_peer(const pt_peer *peer, const pt_peer_test *test, const pt_progress *progress,
                        pt_peer_outcome *outcome, pt_error *error) {
    if (outcome->failure.message[0])
        return true;
    if (!pt_peer_measure(peer, test, outcome->settings, progress, &outcome->last, error))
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
        if (!pt_peer_find_best(&bench->peers[i], &bench->test, step, &outcome->settings, error) &&
            !drop_out(outcome, error))
            return false;
    }
    return true;
}

bool pt_bench_run(const pt_bench *bench, const pt_progress *progress, pt_bench_result *result,
                  pt_error *error) {
    memset(result, 0, sizeof *result);
    if (!prepare_peers(bench, progress, result, error))
        return false;
    pt_test_name name = pt_bench_test_name(&bench->test.trial);
    size_t sides = bench->peer_count + 1;
    size_t turns = bench->repetitions * sides;
    for (size_t turn = 0; turn < turns; turn++) {
        const pt_progress *step = PT_SUBTASK(progress, name.text, (double)turn / (double)turns);
        size_t side = pt_interleave(turn / sides, turn % sides, sides);
        if (side == 0 ? !sample_ours(bench, step, &result->rates, error)
                      : !sample_peer(&bench->peers[side - 1], &bench->test, step,
                                     &result->peers[side - 1], error))
            return false;
    }
    return true;
}
