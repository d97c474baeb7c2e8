#include "tune/search.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static const double negligible = 0.01;  // A gain that is a tie however sure it is.
static const double widest_tie = 0.015; // However unsure.
static const double significant = 2.6;  // In errors. Above 2, since the test is made at every lap.

static const struct {
    pt_trial brief; // For kernels and cores.
    pt_trial deep;
    size_t survivors; // The most arms that a phase carries into the next stage.
    size_t confirming_rounds;
    double sharp;           // An error that more samples need not shrink.
    double prefill_seconds; // A slow device's prompt shrinks to this, and its depth to 5 times it.
    double seconds;         // For all laps; each stage runs its first ones regardless.
    double cooling_seconds;
} efforts[] = {
    [PT_EFFORT_QUICK] = {.brief = {.prefill = 32, .decode = 4},
                         .deep = {.depth = 256, .prefill = 128, .decode = 12},
                         .survivors = 2,
                         .confirming_rounds = 4,
                         .sharp = 0.01,
                         .prefill_seconds = 2,
                         .seconds = 12,
                         .cooling_seconds = 15},
    [PT_EFFORT_NORMAL] = {.brief = {.prefill = 64, .decode = 8},
                          .deep = {.depth = 512, .prefill = 384, .decode = 16},
                          .survivors = 4,
                          .confirming_rounds = 8,
                          .sharp = 0.01,
                          .prefill_seconds = 5,
                          .seconds = 2400,
                          .cooling_seconds = 60},
    [PT_EFFORT_FULL] = {.brief = {.prefill = 128, .decode = 8},
                        .deep = {.depth = 2048, .prefill = 512, .decode = 32},
                        .survivors = 6,
                        .confirming_rounds = 8,
                        .sharp = 0.007,
                        .prefill_seconds = 15,
                        .seconds = 7200,
                        .cooling_seconds = 180},
};

static size_t most_trials(const pt_plan *plan) {
    size_t candidates = pt_max(plan->tier_count - 1, 1) * plan->team_count * plan->team_count *
                        PT_KV_TYPE_COUNT * plan->batch_count;
    return pt_min(candidates * 20 / 3, 1000); // A third of a sweep of 20 samples each.
}

double pt_effort_cooling_seconds(pt_effort effort) {
    return efforts[effort].cooling_seconds;
}

// Fits a trial to the model's context and to the speed of the stage before.
static pt_trial fit_trial(const pt_search *search, pt_trial trial, const pt_race *before) {
    pt_pairing leader;
    double rate = 0;
    if (before && pt_race_leader(before, &leader))
        rate = pt_samples_median(&leader.arms[PT_PREFILL]->phases[PT_PREFILL].rates);
    return pt_trial_fit(trial, rate * efforts[search->effort].prefill_seconds,
                        search->rig.probe->longest_text);
}

static pt_trial deep_trial(const pt_search *search) {
    return fit_trial(search, efforts[search->effort].deep, &search->races[PT_STAGE_CORES]);
}

// The portable kernels come first, which makes them the reference.
static bool enter_kernels(pt_search *search, pt_race *race, pt_error *error) {
    const pt_plan *plan = &search->plan;
    for (size_t i = 0; i < plan->tier_count; i++) {
        pt_config config = plan->first_guess;
        config.tier = plan->tiers[i];
        pt_trial trial = efforts[search->effort].brief;
        if (!pt_race_enter(race, &config, fit_trial(search, trial, NULL), error))
            return false;
    }
    return true;
}

static bool enter_cores(pt_search *search, pt_race *race, pt_error *error) {
    const pt_race *before = &search->races[PT_STAGE_KERNELS];
    pt_trial trial = fit_trial(search, efforts[search->effort].brief, before);
    for (const pt_arm *arm = before->arms; arm < before->arms + before->arm_count; arm++) {
        for (size_t i = 0; i < search->plan.team_count && pt_arms_can_pair(arm, arm); i++) {
            pt_config config = arm->config;
            config.prefill = config.decode = search->plan.teams[i];
            if (!pt_race_enter(race, &config, trial, error))
                return false;
        }
    }
    return true;
}

static bool enter_batches(const pt_plan *plan, pt_race *race, pt_config config, pt_trial trial,
                          pt_error *error) {
    if (!pt_race_enter(race, &config, trial, error))
        return false;
    trial.decode = 0;
    for (size_t i = 1; i < plan->batch_count; i++) {
        config.batch = plan->batches[i];
        // A batch that holds the whole trial would time the same as the default.
        if (config.batch < trial.prefill && !pt_race_enter(race, &config, trial, error))
            return false;
    }
    return true;
}

static bool enter_depth(pt_search *search, pt_race *race, pt_error *error) {
    const pt_race *before = &search->races[PT_STAGE_CORES];
    const pt_trial deep = deep_trial(search);
    race->depth = deep.depth;
    for (const pt_arm *arm = before->arms; arm < before->arms + before->arm_count; arm++) {
        pt_trial trial = {.prefill = arm->phases[PT_PREFILL].live ? deep.prefill : 0,
                          .decode = arm->phases[PT_DECODE].live ? deep.decode : 0};
        pt_config config = arm->config;
        for (config.kv_type = 0; config.kv_type < PT_KV_TYPE_COUNT; config.kv_type++)
            if (!enter_batches(&search->plan, race, config, trial, error))
                return false;
    }
    return true;
}

// Fewer threads, then the cache that loses no accuracy, less memory, and newer kernels.
static bool is_cheaper(const pt_config *a, const pt_config *b) {
    const size_t costs[][2] = {
        {a->decode.threads, b->decode.threads},
        {a->prefill.threads, b->prefill.threads},
        {a->kv_type, b->kv_type},
        {a->batch, b->batch},
        {b->tier, a->tier},
    };
    for (size_t i = 0; i < PT_COUNT(costs); i++)
        if (costs[i][0] != costs[i][1])
            return costs[i][0] < costs[i][1];
    return false;
}

static bool is_no_worse(pt_gain gain) {
    return gain.value >= -fmin(fmax(gain.error, negligible), widest_tie);
}

bool pt_gain_is_flat(pt_gain gain) {
    return fabs(gain.value) <= fmax(negligible, significant * gain.error);
}

// The cheapest of the candidates that tie with the leader.
static pt_config pick(const pt_race *race) {
    pt_pairing leader;
    pt_race_leader(race, &leader);
    pt_config best = pt_pairing_config(leader);
    const pt_arm *end = race->arms + race->arm_count;
    for (const pt_arm *prefill = race->arms; prefill < end; prefill++) {
        for (const pt_arm *decode = race->arms; decode < end; decode++) {
            pt_pairing pairing = {{prefill, decode}};
            pt_config config = pt_pairing_config(pairing);
            if (pt_arms_can_pair(prefill, decode) && is_cheaper(&config, &best) &&
                is_no_worse(pt_race_gain(race, pairing, leader)))
                best = config;
        }
    }
    return best;
}

// The default runs only the phases in which it differs.
static bool enter_confirmation(pt_search *search, pt_race *race, pt_error *error) {
    const pt_config *first_guess = &search->plan.first_guess;
    search->winner = pick(&search->races[PT_STAGE_DEPTH]);
    pt_trial trial = deep_trial(search);
    race->depth = trial.depth;
    if (!pt_race_enter(race, &search->winner, trial, error))
        return false;
    if (pt_configs_agree_on(PT_PREFILL, &search->winner, first_guess))
        trial.prefill = 0;
    if (pt_configs_agree_on(PT_DECODE, &search->winner, first_guess))
        trial.decode = 0;
    return pt_race_enter(race, first_guess, trial, error);
}

static bool has_few_left(const pt_race *race, size_t most) {
    return pt_race_live_count(race, PT_PREFILL) <= most &&
           pt_race_live_count(race, PT_DECODE) <= most;
}

// Each judge acts on a lap, and says whether the stage is settled. A loser is behind by `proof`
// standard errors.

// Levers interact, so an arm that is a little behind may yet lead with the later ones.
static bool judge_screening(pt_search *search, pt_race *race, pt_pairing leader, double proof) {
    double slack = race == &search->races[PT_STAGE_KERNELS] ? 0.15 : 0.08;
    return pt_race_drop_losers(race, leader, slack, proof) < efforts[search->effort].sharp ||
           has_few_left(race, efforts[search->effort].survivors);
}

static bool judge_depth(pt_search *search, pt_race *race, pt_pairing leader, double proof) {
    search->doubt = pt_race_drop_losers(race, leader, negligible, proof);
    return search->doubt < efforts[search->effort].sharp;
}

static bool judge_confirmation(pt_search *search, pt_race *race, pt_pairing leader, double proof) {
    (void)leader;
    (void)proof;
    pt_pairing rival;
    if (!pt_race_find(race, &search->plan.first_guess, &rival))
        return true;
    search->gain = pt_race_gain(race, (pt_pairing){{race->arms, race->arms}}, rival);
    return search->gain.error < efforts[search->effort].sharp || !pt_gain_is_flat(search->gain);
}

static const struct stage {
    const char *name;
    const char *task;
    bool (*enter)(pt_search *search, pt_race *race, pt_error *error);
    bool (*judge)(pt_search *search, pt_race *race, pt_pairing leader, double proof);
    double time_share;
    double trials_until; // The share of all trials that may be spent by its end.
} stages[PT_STAGE_COUNT] = {
    {"kernels", "measuring kernels", enter_kernels, judge_screening, 0.1, 0.1},
    {"cores", "measuring cores", enter_cores, judge_screening, 0.15, 0.3},
    {"cache and batch", "measuring cache types and batch sizes", enter_depth, judge_depth, 0.5,
     0.94},
    {"confirmation", "confirming the pick", enter_confirmation, judge_confirmation, 0.25, 1},
};

// The first stage's first arm is the reference, and the last stage's is the pick.
static bool check_first_arm(const pt_race *race, pt_stage_id id, pt_error *error) {
    const pt_arm *first = race->arms;
    if (id == PT_STAGE_KERNELS && first->rejection[0])
        return PT_FAIL(error, "the reference kernels failed on this model: %s", first->rejection);
    if (id == PT_STAGE_CONFIRMATION && first->rejection[0])
        return PT_FAIL(error, "the best settings failed a second test: %s", first->rejection);
    return true;
}

static bool find_leader(const pt_race *race, pt_pairing *leader, pt_error *error) {
    if (pt_race_leader(race, leader))
        return true;
    const pt_arm *arm = race->arms;
    while (!arm->rejection[0])
        arm++;
    return PT_FAIL(error, "every remaining candidate failed: %s", arm->rejection);
}

// The share of the stage's time or trials that is used, whichever is more.
static double spent(const pt_search *search, const struct stage *stage, double start) {
    const pt_rig *rig = &search->rig;
    double seconds = efforts[search->effort].seconds;
    return fmax((pt_rig_now(rig) - start) / (seconds * stage->time_share),
                (double)rig->trials / ((double)most_trials(&search->plan) * stage->trials_until));
}

static bool run_stage(pt_search *search, pt_stage_id id, const pt_progress *progress,
                      pt_error *error) {
    const struct stage *stage = &stages[id];
    pt_race *race = &search->races[id];
    race->stage = stage->name;
    pt_rig *rig = &search->rig;
    size_t least = id == PT_STAGE_CONFIRMATION ? efforts[search->effort].confirming_rounds : 2;
    const pt_progress *checking = PT_SUBTASK(progress, stage->task, (double)id / PT_STAGE_COUNT);
    if (!stage->enter(search, race, error) || !pt_race_check(race, rig, checking, error) ||
        !check_first_arm(race, id, error) ||
        !pt_rig_cool(rig, efforts[search->effort].cooling_seconds, progress, error))
        return false;

    double start = pt_rig_now(rig);
    pt_pairing leader;
    for (bool over = false; !over;) {
        double before = spent(search, stage, start);
        double done = (id + fmin(before, 1)) / PT_STAGE_COUNT;
        if (!pt_race_lap(race, rig, least, PT_SUBTASK(progress, stage->task, done), error) ||
            !check_first_arm(race, id, error) || !find_leader(race, &leader, error))
            return false;
        double after = spent(search, stage, start);
        bool is_last = after + (after - before) > 1 || race->rounds == PT_MAX_SAMPLES;
        // The less is left to spend, the sooner an arm must make way for those that lead.
        double proof = is_last ? significant : 3.3 - 3.3 * after;
        over = race->rounds >= least && (stage->judge(search, race, leader, proof) || is_last);
    }
    if (id < PT_STAGE_DEPTH)
        pt_race_trim(race, leader, efforts[search->effort].survivors);
    return true;
}

static pt_search_outcome conclude(const pt_search *search) {
    const pt_race *race = &search->races[PT_STAGE_CONFIRMATION];
    if (race->arm_count == 1)
        return PT_OUTCOME_DEFAULT;
    if (race->arms[1].rejection[0])
        return PT_OUTCOME_DEFAULT_REJECTED;
    if (search->gain.value > 0 && !pt_gain_is_flat(search->gain))
        return PT_OUTCOME_BETTER;
    return is_no_worse(search->gain) && is_cheaper(&search->winner, &search->plan.first_guess)
               ? PT_OUTCOME_TIE
               : PT_OUTCOME_DEFAULT;
}

bool pt_search_run(pt_search *search, const pt_progress *progress, pt_error *error) {
    for (pt_stage_id id = 0; id < PT_STAGE_COUNT; id++)
        if (!run_stage(search, id, progress, error))
            return false;
    search->outcome = conclude(search);
    if (search->outcome == PT_OUTCOME_DEFAULT)
        search->winner = search->plan.first_guess;
    return true;
}

bool pt_search_was_noisy(const pt_search *search) {
    double unsettled = pt_gain_is_flat(search->gain) ? search->gain.error : 0;
    return fmax(search->doubt, unsettled) > 0.02;
}

void pt_search_free(pt_search *search) {
    for (pt_stage_id id = 0; id < PT_STAGE_COUNT; id++)
        free(search->races[id].arms);
}
