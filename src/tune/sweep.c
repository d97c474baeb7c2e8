#include "tune/sweep.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "tune/subtask.h"

// The shortest trial that still says something about batches.
static const pt_trial glance = {.prefill = 16, .decode = 1};

// An arm this many times slower than the fastest cannot win, and is timed only for the record.
enum { HOPELESS = 4 };

typedef bool arm_step(const pt_sweep *sweep, pt_arm *arm, const pt_probe *probe,
                      const pt_progress *progress, pt_error *error);

static bool time_trial(pt_arm *arm, const pt_trial *trial, const pt_probe *probe,
                       const pt_progress *progress, pt_error *error) {
    pt_trial_times times;
    if (!probe->measure(probe->context, &arm->config, trial, progress, &times, error))
        return false;
    pt_samples_add(&arm->rates[PT_PREFILL], (double)trial->prefill / times.prefill_seconds);
    pt_samples_add(&arm->rates[PT_DECODE], (double)trial->decode / times.decode_seconds);
    return true;
}

// Checks the answers, which also warms the arm up, and takes a first look at its speed.
static bool admit(const pt_sweep *sweep, pt_arm *arm, const pt_probe *probe,
                  const pt_progress *progress, pt_error *error) {
    if (!probe->check(probe->context, &arm->config, progress, &arm->check, error))
        return false;
    if (!(arm->check.divergence <= PT_MAX_DIVERGENCE))
        return PT_FAIL(error, "wrong answers: they diverge from the reference by %.3g, over %g",
                       arm->check.divergence, PT_MAX_DIVERGENCE);
    arm->config.context = sweep->trial.depth + sweep->trial.prefill + sweep->trial.decode;
    pt_trial first = {.prefill = pt_min(glance.prefill, sweep->trial.prefill),
                      .decode = glance.decode};
    return time_trial(arm, &first, probe, progress, error);
}

static bool sample(const pt_sweep *sweep, pt_arm *arm, const pt_probe *probe,
                   const pt_progress *progress, pt_error *error) {
    const pt_trial warm_up = {.depth = sweep->trial.depth, .decode = 1};
    pt_trial_times ignored;
    return probe->measure(probe->context, &arm->config, &warm_up, progress, &ignored, error) &&
           time_trial(arm, &arm->trial, probe, progress, error);
}

// `round` 0 is the admission. False only when cancelled.
static bool run_round(const pt_sweep *sweep, size_t round, arm_step *step, const pt_probe *probe,
                      const pt_progress *progress, pt_error *error) {
    for (size_t turn = 0; turn < sweep->arm_count; turn++) {
        pt_arm *arm = &sweep->arms[pt_interleave(round, turn, sweep->arm_count)];
        double done =
            ((double)round + (double)turn / (double)sweep->arm_count) / (double)(sweep->rounds + 1);
        if (!pt_progress_report(progress, sweep->task, done, error))
            return false;
        if (!pt_arm_counts(arm) ||
            step(sweep, arm, probe, PT_SUBTASK(progress, sweep->task, done), error))
            continue;
        if (error->cancelled)
            return false;
        snprintf(arm->rejection, sizeof arm->rejection, "%.159s", error->message);
        memset(arm->rates, 0, sizeof arm->rates);
    }
    return true;
}

// Speed depends on a trial's length, so every arm that might win gets the same one.
static void size_trials(const pt_sweep *sweep) {
    double fastest[PT_PHASE_COUNT] = {0};
    for (const pt_arm *arm = sweep->arms; arm < sweep->arms + sweep->arm_count; arm++)
        for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
            fastest[phase] = fmax(fastest[phase], arm->rates[phase].values[0]);
    for (pt_arm *arm = sweep->arms; arm < sweep->arms + sweep->arm_count; arm++) {
        arm->trial = sweep->trial;
        if (arm->rates[PT_PREFILL].values[0] * HOPELESS < fastest[PT_PREFILL])
            arm->trial.prefill = pt_min(glance.prefill, arm->trial.prefill);
        if (arm->rates[PT_DECODE].values[0] * HOPELESS < fastest[PT_DECODE])
            arm->trial.decode = glance.decode;
        memset(arm->rates, 0, sizeof arm->rates);
    }
}

bool pt_sweep_run(const pt_sweep *sweep, const pt_probe *probe, const pt_progress *progress,
                  pt_error *error) {
    if (!run_round(sweep, 0, admit, probe, progress, error))
        return false;
    size_trials(sweep);
    for (size_t round = 1; round <= sweep->rounds; round++)
        if (!run_round(sweep, round, sample, probe, progress, error))
            return false;
    return true;
}
