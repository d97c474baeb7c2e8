#include "tune/contest.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static const double sharp = 0.02; // An error that is not worth more starts of a child.

// A loser is behind by this, plus so many errors: enough that what beat it has clearly won.
static const double slack = 0.01;
static const double sure = 3;

// Shares of the leader's score: for a place in the final as it is, and for having its levers moved.
static const double close_enough = 0.8;
static const double promising = 0.5;

static const struct effort {
    pt_trial trial; // Only the attention's race and the final have its depth.
    double prefill_seconds;
    double patience_seconds;
    size_t refined; // The most places that have their levers moved.
    size_t splits;  // How often the step between the layer counts is halved after the first half.
    size_t teams;
    size_t most_rounds;
    size_t final_rounds;
    double sustained_seconds;
} efforts[] = {
    [PT_EFFORT_QUICK] = {.trial = {.depth = 64, .prefill = 64, .decode = 8},
                         .prefill_seconds = 1,
                         .patience_seconds = 10,
                         .most_rounds = 2,
                         .final_rounds = 2},
    [PT_EFFORT_NORMAL] = {.trial = {.depth = 256, .prefill = 128, .decode = 16},
                          .prefill_seconds = 2,
                          .patience_seconds = 60,
                          .refined = 2,
                          .splits = 1,
                          .teams = 4,
                          .most_rounds = 4,
                          .final_rounds = 4,
                          .sustained_seconds = 20},
    [PT_EFFORT_FULL] = {.trial = {.depth = 1024, .prefill = 256, .decode = 16},
                        .prefill_seconds = 5,
                        .patience_seconds = 120,
                        .refined = PT_MAX_REFINED,
                        .splits = 2,
                        .teams = 6,
                        .most_rounds = 4,
                        .final_rounds = 6,
                        .sustained_seconds = 60},
};

typedef struct runner {
    pt_contest *contest;
    const struct effort *effort;
    pt_trial trial;
    const pt_progress *progress;
    pt_error *error;
} runner;

const pt_race *pt_contest_final(const pt_contest *contest) {
    return &contest->races[contest->race_count - 1];
}

static bool was_timed(const pt_arm *arm) {
    return !arm->rejection[0] && arm->phases[PT_DECODE].merits.count > 0;
}

// NULL if the race has no arm at that place.
static const char *rejection_in(const pt_race *race, const pt_backend *backend) {
    const char *rejection = NULL;
    for (const pt_arm *arm = race->arms + race->arm_count; arm-- > race->arms;) {
        if (!pt_backend_same_place(&arm->config.backend, backend))
            continue;
        if (was_timed(arm))
            return "";
        rejection = arm->rejection;
    }
    return rejection;
}

const char *pt_contest_rejection(const pt_contest *contest, const pt_backend *backend) {
    const char *latest = rejection_in(pt_contest_final(contest), backend);
    return latest ? latest : rejection_in(contest->races, backend);
}

static pt_pairing alone(const pt_arm *arm) {
    return (pt_pairing){{arm, arm}};
}

static bool is_a_win(pt_gain gain) {
    return gain.value > 0 && !pt_gain_is_flat(gain);
}

static void fit_trial(runner *run, double prefill_rate) {
    run->trial = pt_trial_fit(run->effort->trial, prefill_rate * run->effort->prefill_seconds,
                              run->contest->rig->probe->longest_text);
}

static pt_race *open_race(const runner *run, const char *stage, bool deep) {
    pt_race *race = &run->contest->races[run->contest->race_count++];
    *race = (pt_race){.stage = stage, .depth = deep ? run->trial.depth : 0};
    return race;
}

// Unless the race has it already.
static bool enter(const runner *run, pt_race *race, const pt_config *config) {
    for (size_t i = 0; i < race->arm_count; i++)
        if (pt_configs_agree_on(PT_PREFILL, &race->arms[i].config, config) &&
            pt_configs_agree_on(PT_DECODE, &race->arms[i].config, config))
            return true;
    return pt_race_enter(race, config, run->trial, run->error);
}

static double share_done(const runner *run) {
    return (double)(run->contest->race_count - 1) /
           (double)(3 + run->effort->refined * (2 + run->effort->splits));
}

static bool check(const runner *run, pt_race *race) {
    return pt_race_check(
        race, run->contest->rig,
        PT_SUBTASK(run->progress, "checking the backends' answers", share_done(run)), run->error);
}

// Laps until the leader is clear. All the arms may have been rejected by then.
static bool run_race(const runner *run, pt_race *race, size_t least_rounds) {
    pt_rig *rig = run->contest->rig;
    char task[64];
    snprintf(task, sizeof task, "measuring llama.cpp: %s", race->stage);
    if (!check(run, race) || !pt_rig_cool(rig, pt_effort_cooling_seconds(run->contest->effort),
                                          run->progress, run->error))
        return false;
    rig->patience_seconds = run->effort->patience_seconds;
    rig->quickest_seconds = INFINITY;
    for (;;) {
        pt_pairing leader;
        if (!pt_race_lap(race, rig, least_rounds, PT_SUBTASK(run->progress, task, share_done(run)),
                         run->error))
            return false;
        if (!pt_race_leader(race, &leader))
            return true;
        double doubt = pt_race_drop_losers(race, leader, slack, sure);
        if (race->rounds >= least_rounds &&
            (doubt < sharp || race->rounds >= run->effort->most_rounds))
            return true;
    }
}

static bool enter_place(const runner *run, pt_race *race, pt_backend place) {
    const pt_contest *contest = run->contest;
    place.layers = place.device[0] ? PT_ALL_LAYERS : 0;
    pt_config config = pt_config_on(contest->plan->first_guess, &place);
    if (!enter(run, race, &config))
        return false;
    config.backend.layers = contest->layers / 2;
    return !place.device[0] || !run->effort->splits || !config.backend.layers ||
           enter(run, race, &config);
}

// A driver that gets flash attention wrong may get the plain one right.
static bool enter_second_chances(const runner *run, pt_race *race) {
    for (size_t i = 0, count = race->arm_count; run->effort->refined && i < count; i++) {
        pt_config config = race->arms[i].config;
        config.backend.flash_attention = false;
        if (race->arms[i].rejection[0] && config.backend.layers == PT_ALL_LAYERS &&
            !enter(run, race, &config))
            return false;
    }
    return true;
}

static bool race_places(const runner *run) {
    const pt_contest *contest = run->contest;
    pt_race *race = open_race(run, "backends", false);
    if (!enter(run, race, &contest->baseline))
        return false;
    for (size_t i = 0; i < contest->place_count; i++)
        if (!enter_place(run, race, contest->places[i]))
            return false;
    return check(run, race) && enter_second_chances(run, race) && run_race(run, race, 2);
}

// Races the arms against the first, which is the holder's, and gives that a clear winner's
// settings. Threads change no answer, so arms that compute as the first does are not checked again.
static bool improve(const runner *run, pt_race *race, pt_arm *holder) {
    if (race->arm_count == 1) {
        free(race->arms);
        run->contest->race_count--;
        return true;
    }
    for (pt_arm *arm = race->arms; arm < race->arms + race->arm_count; arm++)
        if (pt_configs_compute_alike(&arm->config, &holder->config))
            arm->check.divergence = holder->check.divergence;
    if (!run_race(run, race, 2))
        return false;
    pt_pairing leader;
    if (pt_race_leader(race, &leader) &&
        (!was_timed(race->arms) || is_a_win(pt_race_gain(race, leader, alone(race->arms))))) {
        holder->config = pt_pairing_config(leader);
        holder->check = leader.arms[PT_DECODE]->check;
    }
    return true;
}

static bool move_layers(const runner *run, pt_arm *holder, size_t step) {
    size_t all = run->contest->layers;
    size_t layers = pt_min(holder->config.backend.layers, all);
    pt_race *race = open_race(run, "offload", false);
    pt_config fewer = holder->config;
    pt_config more = holder->config;
    fewer.backend.layers = layers - step;
    more.backend.layers = layers + step;
    return enter(run, race, &holder->config) && (layers <= step || enter(run, race, &fewer)) &&
           (layers + step >= all || enter(run, race, &more)) && improve(run, race, holder);
}

static bool move_threads(const runner *run, pt_arm *holder) {
    const pt_plan *plan = run->contest->plan;
    pt_race *race = open_race(run, "threads", false);
    pt_config config = holder->config;
    bool entered = enter(run, race, &config);
    for (size_t i = 0; entered && i < pt_min(plan->team_count, run->effort->teams); i++) {
        config.prefill = config.decode = plan->teams[i];
        entered = enter(run, race, &config);
    }
    return entered && improve(run, race, holder);
}

static bool move_attention(const runner *run, pt_arm *holder) {
    pt_race *race = open_race(run, "attention and cache", true);
    pt_config config = holder->config;
    bool entered = enter(run, race, &config);
    for (size_t i = 0; entered && i < (size_t)2 * PT_KV_TYPE_COUNT; i++) {
        config.backend.flash_attention = i < PT_KV_TYPE_COUNT;
        config.kv_type = (pt_kv_type)(i % PT_KV_TYPE_COUNT);
        entered = enter(run, race, &config);
    }
    return entered && improve(run, race, holder);
}

static bool refine(const runner *run, pt_arm *holder) {
    for (size_t i = 0; holder->config.backend.device[0] && i < run->effort->splits; i++) {
        size_t step = run->contest->layers >> (2 + i);
        if (step > 0 && !move_layers(run, holder, step))
            return false;
    }
    return move_threads(run, holder) && move_attention(run, holder);
}

typedef struct finalists {
    pt_config configs[PT_MAX_REFINED];
    size_t count;
} finalists;

static bool is_open(const finalists *chosen, const pt_backend *place) {
    for (size_t i = 0; i < chosen->count; i++)
        if (pt_backend_same_place(&chosen->configs[i].backend, place))
            return false;
    return place->build[0];
}

// Dropped arms count, since what beat them may have failed later. With `chosen`, only those on
// llama.cpp at other places do. NULL if there is none.
static const pt_arm *best_arm(const pt_race *race, const finalists *chosen) {
    const pt_arm *best = NULL;
    for (const pt_arm *arm = race->arms; arm < race->arms + race->arm_count; arm++)
        if (was_timed(arm) && (!chosen || is_open(chosen, &arm->config.backend)) &&
            (!best || pt_race_gain(race, alone(arm), alone(best)).value > 0))
            best = arm;
    return best;
}

static const pt_arm *find_leader(const pt_race *race, pt_error *error) {
    const pt_arm *leader = best_arm(race, NULL);
    if (!leader)
        pt_error_set(error, "every backend failed; the first: %s", race->arms->rejection);
    return leader;
}

// The best place has its levers moved however far behind it is, unless the tune is quick.
static bool choose_finalists(const runner *run, const pt_arm *leader, finalists *chosen) {
    const pt_race *places = run->contest->races;
    size_t refined = run->effort->refined;
    for (const pt_arm *arm;
         chosen->count < pt_max(refined, 1) && (arm = best_arm(places, chosen));) {
        double share = exp(pt_race_gain(places, alone(arm), alone(leader)).value);
        if (refined ? share < promising && chosen->count > 0 : share < close_enough)
            break;
        pt_arm holder = *arm;
        if (refined && !refine(run, &holder))
            return false;
        chosen->configs[chosen->count++] = holder.config;
    }
    return true;
}

// By one phase alone. A tie goes to the earlier arm.
static pt_arm *best_in(const pt_race *race, pt_phase phase) {
    pt_arm *best = NULL;
    for (pt_arm *arm = race->arms; arm < race->arms + race->arm_count; arm++) {
        pt_pairing rival = alone(best);
        rival.arms[phase] = arm;
        if (was_timed(arm) && (!best || is_a_win(pt_race_gain(race, rival, alone(best)))))
            best = arm;
    }
    return best;
}

// The best place for each phase runs too, so that the report can name it.
static bool run_final(const runner *run, const finalists *chosen) {
    pt_contest *contest = run->contest;
    const pt_race *places = contest->races;
    pt_race *race = open_race(run, "final", true);
    bool entered = enter(run, race, &contest->baseline);
    for (size_t i = 0; entered && i < chosen->count; i++)
        entered = enter(run, race, &chosen->configs[i]);
    for (pt_phase phase = 0; entered && phase < PT_PHASE_COUNT; phase++)
        entered = enter(run, race, &best_in(places, phase)->config);
    if (!entered)
        return false;
    if (!was_timed(places->arms)) // A child that hung once is not waited for again.
        pt_arm_reject(race->arms, places->arms->rejection);
    return run_race(run, race, run->effort->final_rounds);
}

// An arm that fails in its run is rejected, so that it cannot win.
static bool name_phase_winner(const runner *run, pt_race *race, pt_phase phase) {
    pt_rig *rig = run->contest->rig;
    pt_arm *arm = best_in(race, phase);
    pt_phase_winner *best = &run->contest->best[phase];
    *best = (pt_phase_winner){arm, PT_NO_ENDURANCE, NAN};
    const pt_trial trial = pt_arm_trial(race, arm, phase);
    double seconds = run->effort->sustained_seconds;
    if (seconds > 0 && !pt_rig_sustain(rig, &arm->config, &trial, seconds,
                                       PT_SUBTASK(run->progress, "measuring sustained speed", 1),
                                       &best->endurance, run->error))
        return pt_race_reject(race, arm, rig, run->error);
    const pt_timing *timing = &arm->phases[phase];
    best->watts = best->endurance.watts;
    if (isnan(best->watts) && rig->goal == PT_GOAL_BATTERY)
        best->watts = pt_samples_median(&timing->rates) / pt_samples_median(&timing->merits);
    return true;
}

// Each pass names one phase's winner, until both have one that is not rejected.
static bool name_winners(const runner *run) {
    pt_contest *contest = run->contest;
    pt_race *race = &contest->races[contest->race_count - 1];
    for (const pt_arm *leader; (leader = find_leader(race, run->error));) {
        pt_phase phase = 0;
        while (phase < PT_PHASE_COUNT && contest->best[phase].arm == best_in(race, phase))
            phase++;
        if (phase == PT_PHASE_COUNT) {
            if (was_timed(race->arms))
                contest->gain = pt_race_gain(race, alone(leader), alone(race->arms));
            contest->winner =
                !was_timed(race->arms) || is_a_win(contest->gain) ? leader : race->arms;
            return true;
        }
        if (!name_phase_winner(run, race, phase))
            break;
    }
    return false;
}

bool pt_contest_run(pt_contest *contest, const pt_progress *progress, pt_error *error) {
    runner run = {contest, &efforts[contest->effort], .progress = progress, .error = error};
    fit_trial(&run, contest->prefill_rate);
    const pt_arm *leader = race_places(&run) ? find_leader(contest->races, error) : NULL;
    if (!leader)
        return false;
    fit_trial(&run, pt_samples_median(&leader->phases[PT_PREFILL].rates));
    finalists chosen = {0};
    return choose_finalists(&run, leader, &chosen) && run_final(&run, &chosen) &&
           name_winners(&run);
}

void pt_contest_free(pt_contest *contest) {
    for (size_t i = 0; i < contest->race_count; i++)
        free(contest->races[i].arms);
}
