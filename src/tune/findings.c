#include "tune/findings.h"

#include <math.h>
#include <stdlib.h>

const char *pt_lever_name(pt_lever lever) {
    static const char *const names[PT_LEVER_COUNT] = {"kernels", "prefill cores", "decode cores",
                                                      "cache", "batch"};
    return names[lever];
}

pt_setting_name pt_lever_setting(pt_lever lever, const pt_config *config) {
    pt_setting_name name;
    const pt_team *team = lever == PT_LEVER_PREFILL_CORES ? &config->prefill : &config->decode;
    if (lever == PT_LEVER_KERNELS)
        snprintf(name.text, sizeof name.text, "%s", pt_tier_name(config->tier));
    else if (lever == PT_LEVER_CACHE)
        snprintf(name.text, sizeof name.text, "%s", pt_kv_type_name(config->kv_type));
    else if (lever == PT_LEVER_BATCH)
        snprintf(name.text, sizeof name.text, "%zu", config->batch);
    else
        snprintf(name.text, sizeof name.text, "%zu on %.50s", team->threads,
                 pt_cpu_set_format(&team->cpus).text);
    return name;
}

// Sets the lever to the plan's setting at `place`. False past the last.
static bool move_lever(const pt_plan *plan, pt_lever lever, size_t place, pt_config *config) {
    const size_t counts[PT_LEVER_COUNT] = {plan->tier_count, plan->team_count, plan->team_count,
                                           PT_KV_TYPE_COUNT, plan->batch_count};
    if (place >= counts[lever])
        return false;
    if (lever == PT_LEVER_KERNELS)
        config->tier = plan->tiers[place];
    else if (lever == PT_LEVER_CACHE)
        config->kv_type = (pt_kv_type)place;
    else if (lever == PT_LEVER_BATCH)
        config->batch = plan->batches[place];
    else
        *(lever == PT_LEVER_PREFILL_CORES ? &config->prefill : &config->decode) =
            plan->teams[place];
    return true;
}

// The levers that a stage does not move are at their defaults in it.
static pt_config as_in_stage(pt_config config, pt_stage_id stage, const pt_config *first_guess) {
    if (stage < PT_STAGE_DEPTH) {
        config.kv_type = first_guess->kv_type;
        config.batch = first_guess->batch;
    }
    if (stage < PT_STAGE_CORES) {
        config.prefill = first_guess->prefill;
        config.decode = first_guess->decode;
    }
    return config;
}

// From the latest stage in which the two met.
static bool measure_effect(const pt_search *search, pt_effect *effect) {
    for (pt_stage_id stage = PT_STAGE_CONFIRMATION; stage-- > 0;) {
        const pt_race *race = &search->races[stage];
        pt_config moved = as_in_stage(effect->config, stage, &search->plan.first_guess);
        pt_config held = as_in_stage(search->winner, stage, &search->plan.first_guess);
        pt_pairing a;
        pt_pairing b;
        if (pt_race_find(race, &moved, &a) && pt_race_find(race, &held, &b) &&
            (a.arms[PT_PREFILL] != b.arms[PT_PREFILL] || a.arms[PT_DECODE] != b.arms[PT_DECODE])) {
            effect->gain = pt_race_gain(race, a, b);
            return true;
        }
    }
    return false;
}

static int best_first(const void *left, const void *right) {
    double a = ((const pt_effect *)left)->gain.value;
    double b = ((const pt_effect *)right)->gain.value;
    return (a < b) - (a > b);
}

static void list_effects(pt_findings *findings, const pt_search *search, pt_lever lever) {
    pt_effect *effects = findings->effects + findings->effect_count;
    size_t count = 0;
    pt_effect effect = {.lever = lever, .config = search->winner};
    for (size_t place = 0; move_lever(&search->plan, lever, place, &effect.config); place++)
        if (measure_effect(search, &effect))
            effects[count++] = effect;
    qsort(effects, count, sizeof *effects, best_first);
    findings->effect_count += count;
}

// The sums of a straight line through log speed against the trial's number, with one slope for all
// the timings and a level for each.
typedef struct line {
    double xx, xy, yy;
    double freedom;
} line;

static void add_to_line(line *sums, const pt_timing *timing) {
    pt_samples logs = timing->rates;
    for (size_t i = 0; i < logs.count; i++)
        logs.values[i] = log(logs.values[i]);
    double middle = pt_samples_mean(&timing->trials);
    double level = pt_samples_mean(&logs);
    for (size_t i = 0; i < logs.count; i++) {
        double x = timing->trials.values[i] - middle;
        double y = logs.values[i] - level;
        *sums =
            (line){sums->xx + x * x, sums->xy + x * y, sums->yy + y * y, sums->freedom + (i > 0)};
    }
}

static void find_drift(pt_findings *findings, const pt_search *search) {
    line sums = {.freedom = -1};
    for (const pt_race *race = search->races; race < search->races + PT_STAGE_COUNT; race++)
        for (size_t i = 0; i < race->arm_count; i++)
            for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
                add_to_line(&sums, &race->arms[i].phases[phase]);
    double slope = sums.xy / sums.xx;
    double error = sqrt(fmax(sums.yy - slope * sums.xy, 0) / sums.freedom / sums.xx);
    findings->drift = expm1(slope);
    findings->drifted = fabs(slope) > 3 * error && fabs(slope) * (double)search->rig.trials >= 0.05;
}

static pt_speeds speeds_in(pt_pairing pairing) {
    return (pt_speeds){pt_samples_median(&pairing.arms[PT_PREFILL]->phases[PT_PREFILL].rates),
                       pt_samples_median(&pairing.arms[PT_DECODE]->phases[PT_DECODE].rates)};
}

static pt_speeds speeds_of(const pt_race *race, const pt_config *config) {
    pt_pairing pairing;
    return pt_race_find(race, config, &pairing) ? speeds_in(pairing) : (pt_speeds){0};
}

// A config that ran `before` on one trial and `now` on another carries speeds over between them.
static pt_speeds carry(pt_speeds speeds, pt_speeds before, pt_speeds now) {
    pt_speeds share = pt_speeds_over(speeds, before);
    return (pt_speeds){now.prefill * share.prefill, now.decode * share.decode};
}

// Only the first stage times the portable kernels, on a shorter trial than the confirmation's.
static pt_speeds generic_speeds(const pt_search *search, const pt_findings *findings) {
    const pt_race *first = &search->races[PT_STAGE_KERNELS];
    pt_config link = search->plan.first_guess;
    pt_speeds confirmed = findings->default_speeds;
    if (confirmed.decode == 0) {
        link.tier = search->winner.tier;
        confirmed = findings->speeds;
    }
    return carry(speeds_of(first, &first->arms[0].config), speeds_of(first, &link), confirmed);
}

static bool is_unsafe(const pt_race *race) {
    for (size_t i = 0; i < race->arm_count; i++)
        for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
            if (pt_samples_spread(&race->arms[i].phases[phase].rates) > PT_MAX_SPREAD)
                return true;
    return false;
}

void pt_findings_draw(pt_findings *findings, const pt_search *search) {
    const pt_race *last = &search->races[PT_STAGE_CONFIRMATION];
    *findings = (pt_findings){
        .outcome = search->outcome,
        .depth = last->depth,
        .unsafe = is_unsafe(last),
        .winner = &last->arms[search->outcome == PT_OUTCOME_DEFAULT ? last->arm_count - 1 : 0],
        .speeds = speeds_of(last, &search->winner),
        .default_speeds = speeds_of(last, &search->plan.first_guess),
    };
    findings->generic_speeds = generic_speeds(search, findings);
    find_drift(findings, search);
    for (pt_lever lever = 0; lever < PT_LEVER_COUNT; lever++)
        list_effects(findings, search, lever);
}

void pt_findings_extend(pt_findings *findings, const pt_contest *contest) {
    const pt_race *final = pt_contest_final(contest);
    bool searched = findings->winner != NULL;
    bool held = contest->winner == final->arms;
    if (searched && held)
        return;
    pt_speeds baseline = speeds_of(final, &final->arms->config);
    findings->default_speeds =
        searched ? carry(findings->default_speeds, findings->speeds, baseline) : baseline;
    if (searched)
        findings->generic_speeds = carry(findings->generic_speeds, findings->speeds, baseline);
    findings->outcome = held                        ? PT_OUTCOME_DEFAULT
                        : final->arms->rejection[0] ? PT_OUTCOME_DEFAULT_REJECTED
                                                    : PT_OUTCOME_BETTER;
    findings->depth = final->depth;
    findings->winner = contest->winner;
    findings->speeds = speeds_in((pt_pairing){{contest->winner, contest->winner}});
    findings->unsafe = is_unsafe(final);
}

pt_tuned pt_findings_to_store(const pt_findings *findings, const pt_config *winner) {
    pt_tuned tuned = {winner->tier, winner->kv_type, winner->batch,
                      .prefill = {{winner->prefill}, 1}, .decode = {{winner->decode}, 1}};
    for (size_t i = 0; i < findings->effect_count; i++) {
        const pt_effect *effect = &findings->effects[i];
        if (effect->lever == PT_LEVER_PREFILL_CORES)
            tuned.prefill.teams[tuned.prefill.count++] = effect->config.prefill;
        if (effect->lever == PT_LEVER_DECODE_CORES)
            tuned.decode.teams[tuned.decode.count++] = effect->config.decode;
    }
    return tuned;
}
