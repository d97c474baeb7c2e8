#include "tune/search.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

// What a setting must gain to replace the first guess. The 8-bit cache also costs some accuracy.
static const double margin = 0.03;
static const double cache_margin = 0.05;

// Reading the text for the trials at depth may take this long.
static const double depth_seconds = 15;

static const struct {
    pt_trial trial;
    size_t rounds;
} efforts[] = {
    [PT_EFFORT_QUICK] = {{.depth = 512, .prefill = 64, .decode = 8}, 3},
    [PT_EFFORT_NORMAL] = {{.depth = 1024, .prefill = 128, .decode = 16}, 5},
    [PT_EFFORT_FULL] = {{.depth = 2048, .prefill = 256, .decode = 32}, 11},
};

double pt_score(pt_speeds speeds) {
    return pow(speeds.decode, 0.65) * pow(speeds.prefill, 0.35);
}

static pt_speeds median_speeds(const pt_arm *prefill, const pt_arm *decode) {
    return (pt_speeds){pt_samples_median(&prefill->rates[PT_PREFILL]),
                       pt_samples_median(&decode->rates[PT_DECODE])};
}

pt_speeds pt_arm_speeds(const pt_arm *arm) {
    return median_speeds(arm, arm);
}

// A tier with an arm for each phase.
typedef struct pairing {
    const pt_arm *prefill;
    const pt_arm *decode;
} pairing;

static pt_samples scores_by_round(pairing pair) {
    pt_samples scores = {0};
    const pt_samples *prefill = &pair.prefill->rates[PT_PREFILL];
    const pt_samples *decode = &pair.decode->rates[PT_DECODE];
    for (size_t i = 0; i < pt_min(prefill->count, decode->count); i++)
        pt_samples_add(&scores, pt_score((pt_speeds){prefill->values[i], decode->values[i]}));
    return scores;
}

// Whether `challenger` takes the lead. It must clearly beat the first guess, unless that has no
// samples because it was rejected.
static bool takes_lead(const pt_samples *challenger, const pt_samples *leader,
                       const pt_samples *first_guess) {
    return pt_samples_median(challenger) > pt_samples_median(leader) &&
           (first_guess->count == 0 || pt_samples_clearly_beat(challenger, first_guess, margin));
}

static const pt_team *team_of(const pt_config *config, pt_phase phase) {
    return phase == PT_PREFILL ? &config->prefill : &config->decode;
}

// The tier's arm that runs the phase on the first guess's cores. Every tier has one.
static const pt_arm *guessed_arm(const pt_verdict *verdict, const pt_plan *plan, pt_tier tier,
                                 pt_phase phase) {
    const pt_arm *arm = verdict->arms;
    while (arm->config.tier != tier ||
           !pt_team_equal(team_of(&arm->config, phase), team_of(&plan->first_guess, phase)))
        arm++;
    return arm;
}

static const pt_arm *best_arm(const pt_verdict *verdict, const pt_plan *plan, pt_tier tier,
                              pt_phase phase) {
    const pt_arm *guess = guessed_arm(verdict, plan, tier, phase);
    const pt_arm *best = guess;
    for (const pt_arm *arm = verdict->arms; arm < verdict->arms + verdict->arm_count; arm++)
        if (arm->config.tier == tier &&
            takes_lead(&arm->rates[phase], &best->rates[phase], &guess->rates[phase]))
            best = arm;
    return best;
}

static pairing best_pairing(const pt_verdict *verdict, const pt_plan *plan, pt_tier tier) {
    return (pairing){best_arm(verdict, plan, tier, PT_PREFILL),
                     best_arm(verdict, plan, tier, PT_DECODE)};
}

static pt_speeds guessed_speeds(const pt_verdict *verdict, const pt_plan *plan, pt_tier tier) {
    return median_speeds(guessed_arm(verdict, plan, tier, PT_PREFILL),
                         guessed_arm(verdict, plan, tier, PT_DECODE));
}

static void choose_kernels_and_cores(pt_verdict *verdict, const pt_plan *plan) {
    pairing best = best_pairing(verdict, plan, plan->first_guess.tier);
    const pt_samples guess_scores = scores_by_round(best);
    for (size_t i = 0; i < plan->tier_count; i++) {
        pairing pair = best_pairing(verdict, plan, plan->tiers[i]);
        pt_samples scores = scores_by_round(pair);
        pt_samples best_scores = scores_by_round(best);
        if (takes_lead(&scores, &best_scores, &guess_scores))
            best = pair;
    }
    verdict->winner = plan->first_guess;
    verdict->winner.tier = best.prefill->config.tier;
    verdict->winner.prefill = best.prefill->config.prefill;
    verdict->winner.decode = best.decode->config.decode;
    verdict->speeds = median_speeds(best.prefill, best.decode);
    verdict->default_speeds = guessed_speeds(verdict, plan, plan->first_guess.tier);
    verdict->generic_speeds = guessed_speeds(verdict, plan, PT_TIER_PORTABLE);
}

// The portable kernels come first, as the reference. Where there are others, they get only the
// first guess's cores.
static void list_arms(pt_verdict *verdict, const pt_plan *plan) {
    for (size_t i = 0; i < plan->tier_count; i++) {
        pt_config config = plan->first_guess;
        config.tier = plan->tiers[i];
        if (config.tier == PT_TIER_PORTABLE && plan->tier_count > 1) {
            verdict->arms[verdict->arm_count++].config = config;
            continue;
        }
        for (size_t team = 0; team < plan->team_count; team++) {
            config.prefill = config.decode = plan->teams[team];
            verdict->arms[verdict->arm_count++].config = config;
        }
    }
}

// A model with a short context gets shorter trials.
static pt_trial fit_trial(pt_trial trial, size_t longest_text) {
    trial.prefill = pt_max(1, pt_min(trial.prefill, longest_text / 4));
    trial.decode = pt_max(1, pt_min(trial.decode, longest_text / 4));
    trial.depth = pt_min(trial.depth, longest_text / 2);
    return trial;
}

static bool search_kernels_and_cores(pt_verdict *verdict, const pt_plan *plan, pt_sweep sweep,
                                     const pt_probe *probe, const pt_progress *progress,
                                     pt_error *error) {
    list_arms(verdict, plan);
    sweep.task = "measuring kernels and cores";
    sweep.trial.depth = 0;
    sweep.arms = verdict->arms;
    sweep.arm_count = verdict->arm_count;
    if (!pt_sweep_run(&sweep, probe, progress, error))
        return false;
    if (!pt_arm_counts(&verdict->arms[0]))
        return PT_FAIL(error, "the reference kernels failed on this model: %s",
                       verdict->arms[0].rejection);
    choose_kernels_and_cores(verdict, plan);
    return true;
}

static bool search_cache(pt_verdict *verdict, pt_sweep sweep, const pt_probe *probe,
                         const pt_progress *progress, pt_error *error) {
    sweep.task = "measuring the KV cache types";
    while (sweep.trial.depth > 64 &&
           (double)sweep.trial.depth > depth_seconds * verdict->speeds.prefill)
        sweep.trial.depth /= 2;
    sweep.arms = verdict->arms + verdict->arm_count;
    sweep.arm_count = PT_KV_TYPE_COUNT;
    verdict->arm_count += PT_KV_TYPE_COUNT;
    for (pt_kv_type type = 0; type < PT_KV_TYPE_COUNT; type++) {
        sweep.arms[type].config = verdict->winner;
        sweep.arms[type].config.kv_type = type;
    }
    if (!pt_sweep_run(&sweep, probe, progress, error))
        return false;
    const pt_arm *wide = &sweep.arms[PT_KV_F16];
    const pt_arm *compact = &sweep.arms[PT_KV_Q8];
    if (!pt_arm_counts(wide))
        return PT_FAIL(error, "the fastest settings failed a second test: %s", wide->rejection);
    pt_samples wide_scores = scores_by_round((pairing){wide, wide});
    pt_samples compact_scores = scores_by_round((pairing){compact, compact});
    if (pt_samples_clearly_beat(&compact_scores, &wide_scores, cache_margin))
        verdict->winner.kv_type = PT_KV_Q8;
    return true;
}

pt_verdict *pt_search(const pt_plan *plan, pt_effort effort, const pt_probe *probe,
                      const pt_progress *progress, pt_error *error) {
    const pt_sweep sweep = {.trial = fit_trial(efforts[effort].trial, probe->longest_text),
                            .rounds = efforts[effort].rounds};
    pt_verdict *verdict = pt_allocate(1, sizeof *verdict, error);
    if (verdict && search_kernels_and_cores(verdict, plan, sweep, probe, progress, error) &&
        search_cache(verdict, sweep, probe, progress, error))
        return verdict;
    free(verdict);
    return NULL;
}
