#include "tune/race.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

static const double weights[PT_PHASE_COUNT] = {[PT_PREFILL] = 0.35, [PT_DECODE] = 0.65};

double pt_score(double prefill, double decode) {
    return pow(prefill, weights[PT_PREFILL]) * pow(decode, weights[PT_DECODE]);
}

static size_t shrink(size_t tokens, double most) {
    while (most > 0 && tokens >= 64 && (double)tokens > most)
        tokens /= 2;
    return tokens;
}

pt_trial pt_trial_fit(pt_trial trial, double tokens, size_t longest_text) {
    size_t half = longest_text / 2;
    return (pt_trial){.depth = pt_min(shrink(trial.depth, 5 * tokens), half),
                      .prefill = pt_max(1, pt_min(shrink(trial.prefill, tokens), half)),
                      .decode = pt_max(1, pt_min(trial.decode, half))};
}

bool pt_race_enter(pt_race *race, const pt_config *config, pt_trial trial, pt_error *error) {
    if (trial.prefill + trial.decode == 0)
        return true;
    pt_arm *arms = realloc(race->arms, (race->arm_count + 1) * sizeof *arms);
    if (!arms)
        return PT_FAIL(error, "out of memory for %zu candidates", race->arm_count + 1);
    race->arms = arms;
    pt_arm *arm = &arms[race->arm_count++];
    *arm = (pt_arm){.config = *config,
                    .check = {.divergence = NAN},
                    .phases = {[PT_PREFILL] = {.tokens = trial.prefill, .live = trial.prefill > 0},
                               [PT_DECODE] = {.tokens = trial.decode, .live = trial.decode > 0}}};
    arm->config.context = race->depth + pt_max(trial.prefill, trial.decode);
    return true;
}

pt_trial pt_arm_trial(const pt_race *race, const pt_arm *arm, pt_phase phase) {
    pt_trial trial = {.depth = race->depth};
    *(phase == PT_PREFILL ? &trial.prefill : &trial.decode) = arm->phases[phase].tokens;
    return trial;
}

void pt_arm_reject(pt_arm *arm, const char *reason) {
    snprintf(arm->rejection, sizeof arm->rejection, "%.255s", reason);
    arm->phases[PT_PREFILL].live = arm->phases[PT_DECODE].live = false;
}

static bool announce(const pt_race *race, const pt_arm *arm, const pt_rig *rig) {
    if (rig->watcher.landed)
        rig->watcher.landed(rig->watcher.context, race, arm);
    return true;
}

bool pt_race_reject(const pt_race *race, pt_arm *arm, const pt_rig *rig, const pt_error *error) {
    if (error->cancelled || rig->halted)
        return false;
    pt_arm_reject(arm, error->message);
    return announce(race, arm, rig);
}

static bool check_answers(pt_arm *arm, const pt_probe *probe, const pt_progress *progress,
                          pt_error *error) {
    return probe->check(probe->context, &arm->config, progress, &arm->check, error) &&
           (arm->check.divergence <= PT_MAX_DIVERGENCE ||
            PT_FAIL(error, "wrong answers: their KL divergence from the reference is %.3g, over %g",
                    arm->check.divergence, PT_MAX_DIVERGENCE));
}

bool pt_race_check(pt_race *race, pt_rig *rig, const pt_progress *progress, pt_error *error) {
    for (pt_arm *arm = race->arms; arm < race->arms + race->arm_count; arm++)
        if (isnan(arm->check.divergence) && !arm->rejection[0] &&
            !check_answers(arm, rig->probe, progress, error) &&
            !pt_race_reject(race, arm, rig, error))
            return false;
    return true;
}

size_t pt_race_live_count(const pt_race *race, pt_phase phase) {
    size_t count = 0;
    for (size_t i = 0; i < race->arm_count; i++)
        count += race->arms[i].phases[phase].live;
    return count;
}

static bool time_arm(const pt_race *race, pt_arm *arm, pt_rig *rig, size_t least_rounds,
                     const pt_progress *progress, pt_error *error) {
    size_t tokens[PT_PHASE_COUNT] = {0};
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
        if (arm->phases[phase].live &&
            (race->rounds < least_rounds || pt_race_live_count(race, phase) > 1))
            tokens[phase] = arm->phases[phase].tokens;
    const pt_trial trial = {
        .depth = race->depth, .prefill = tokens[PT_PREFILL], .decode = tokens[PT_DECODE]};
    pt_sample samples[PT_PHASE_COUNT];
    if (trial.prefill + trial.decode == 0)
        return true;
    if (!pt_rig_sample(rig, &arm->config, &trial, progress, samples, error))
        return pt_race_reject(race, arm, rig, error);
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        if (tokens[phase] == 0)
            continue;
        pt_timing *timing = &arm->phases[phase];
        pt_samples_add(&timing->rates, samples[phase].rate);
        pt_samples_add(&timing->merits, samples[phase].merit);
        pt_samples_add(&timing->trials, (double)rig->trials);
        if (samples[phase].p95_ms > 0)
            pt_samples_add(&timing->p95_ms, samples[phase].p95_ms);
    }
    return announce(race, arm, rig);
}

// From the steps between an arm's successive samples. All arms count, since after one lap each has
// too few samples to know its own noise.
static double pooled_noise(const pt_race *race, pt_phase phase) {
    pt_samples steps = {0};
    for (size_t round = race->rounds - 1; round > 0; round--) {
        for (size_t i = 0; i < race->arm_count && steps.count < PT_MAX_SAMPLES; i++) {
            const pt_samples *merits = &race->arms[i].phases[phase].merits;
            if (round < merits->count)
                pt_samples_add(&steps, log(merits->values[round] / merits->values[round - 1]));
        }
    }
    return pt_samples_scatter(&steps, 0) / M_SQRT2;
}

bool pt_race_lap(pt_race *race, pt_rig *rig, size_t least_rounds, const pt_progress *progress,
                 pt_error *error) {
    for (size_t end = race->rounds + 2; race->rounds < end; race->rounds++) {
        for (size_t turn = 0; turn < race->arm_count; turn++) {
            pt_arm *arm = &race->arms[pt_interleave(race->rounds, turn, race->arm_count)];
            if (!time_arm(race, arm, rig, least_rounds, progress, error))
                return false;
        }
    }
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
        race->noise[phase] = pooled_noise(race, phase);
    return true;
}

// The mean is sharper than the median, once the rounds in which one side stalled are left out.
static pt_gain estimate(const pt_samples *gains, double least_noise) {
    double median = pt_samples_median(gains);
    double noise = fmax(least_noise, pt_samples_scatter(gains, median));
    pt_samples kept = {0};
    for (size_t i = 0; i < gains->count; i++)
        if (fabs(gains->values[i] - median) <= 2 * noise)
            pt_samples_add(&kept, gains->values[i]);
    return (pt_gain){pt_samples_mean(&kept), noise / sqrt((double)kept.count)};
}

pt_gain pt_race_gain(const pt_race *race, pt_pairing a, pt_pairing b) {
    pt_gain total = {0};
    pt_samples totals = {.count = race->rounds};
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        if (a.arms[phase] == b.arms[phase])
            continue;
        pt_samples gains = pt_samples_ratios(&a.arms[phase]->phases[phase].merits,
                                             &b.arms[phase]->phases[phase].merits);
        totals.count = pt_min(totals.count, gains.count);
        for (size_t i = 0; i < gains.count; i++) {
            gains.values[i] = weights[phase] * log(gains.values[i]);
            totals.values[i] += gains.values[i];
        }
        pt_gain gain = estimate(&gains, weights[phase] * race->noise[phase] * M_SQRT2);
        total = (pt_gain){total.value + gain.value, hypot(total.error, gain.error)};
    }
    // Noise that strikes both phases at once adds up to more, and shows in the totals.
    total.error = fmax(total.error, estimate(&totals, 0).error);
    return total;
}

bool pt_arms_can_pair(const pt_arm *prefill, const pt_arm *decode) {
    return prefill->phases[PT_PREFILL].live && decode->phases[PT_DECODE].live &&
           pt_configs_compute_alike(&prefill->config, &decode->config);
}

pt_config pt_pairing_config(pt_pairing pairing) {
    pt_config config = pairing.arms[PT_PREFILL]->config;
    config.decode = pairing.arms[PT_DECODE]->config.decode;
    config.context = 0;
    return config;
}

// The best pairing that has `arm` in `phase`.
static bool pair_up(const pt_race *race, const pt_arm *arm, pt_phase phase, pt_pairing *best) {
    bool found = false;
    for (size_t i = 0; i < race->arm_count; i++) {
        pt_pairing pairing = {{&race->arms[i], &race->arms[i]}};
        pairing.arms[phase] = arm;
        if (pt_arms_can_pair(pairing.arms[PT_PREFILL], pairing.arms[PT_DECODE]) &&
            (!found || pt_race_gain(race, pairing, *best).value > 0)) {
            *best = pairing;
            found = true;
        }
    }
    return found;
}

bool pt_race_leader(const pt_race *race, pt_pairing *leader) {
    bool found = false;
    for (size_t i = 0; i < race->arm_count; i++) {
        pt_pairing pairing;
        if (pair_up(race, &race->arms[i], PT_PREFILL, &pairing) &&
            (!found || pt_race_gain(race, pairing, *leader).value > 0)) {
            *leader = pairing;
            found = true;
        }
    }
    return found;
}

bool pt_race_find(const pt_race *race, const pt_config *config, pt_pairing *pairing) {
    *pairing = (pt_pairing){0};
    for (const pt_arm *arm = race->arms; arm < race->arms + race->arm_count; arm++)
        for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
            if (!arm->rejection[0] && arm->phases[phase].merits.count > 0 &&
                pt_configs_agree_on(phase, &arm->config, config))
                pairing->arms[phase] = arm;
    return pairing->arms[PT_PREFILL] && pairing->arms[PT_DECODE];
}

// Of the arm's best pairing over the leader.
static pt_gain standing(const pt_race *race, const pt_arm *arm, pt_phase phase, pt_pairing leader) {
    pt_pairing pairing;
    if (!pair_up(race, arm, phase, &pairing))
        return (pt_gain){-INFINITY, 0};
    return pt_race_gain(race, pairing, leader);
}

double pt_race_drop_losers(pt_race *race, pt_pairing leader, double slack, double errors) {
    double doubt = 0;
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        for (pt_arm *arm = race->arms; arm < race->arms + race->arm_count; arm++) {
            if (!arm->phases[phase].live || arm == leader.arms[phase])
                continue;
            pt_gain gain = standing(race, arm, phase, leader);
            if (gain.value + errors * gain.error < -slack)
                arm->phases[phase].live = false;
            else
                doubt = fmax(doubt, gain.error);
        }
    }
    return doubt;
}

static void drop_last(pt_race *race, pt_phase phase, pt_pairing leader) {
    size_t last = 0;
    double lowest = INFINITY;
    for (size_t i = 0; i < race->arm_count; i++) {
        const pt_arm *arm = &race->arms[i];
        if (!arm->phases[phase].live || arm == leader.arms[phase])
            continue;
        double gain = standing(race, arm, phase, leader).value;
        last = gain < lowest ? i : last;
        lowest = fmin(lowest, gain);
    }
    race->arms[last].phases[phase].live = false;
}

void pt_race_trim(pt_race *race, pt_pairing leader, size_t most) {
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
        while (pt_race_live_count(race, phase) > most)
            drop_last(race, phase, leader);
    pt_race_drop_losers(race, leader, DBL_MAX, 0); // Those that are left with no partner.
}
