#include "tune/record.h"

#include <math.h>

#include "store/result.h"
#include "tune/bench.h"

static void add_tests(json_t *arm, const char *name, const pt_timing *timing, pt_goal goal) {
    const pt_samples *rates = &timing->rates;
    json_t *test = pt_result_add_test(arm, name, PT_UNIT_RATE, rates->values, rates->count);
    json_object_set_new(test, "median", json_real(pt_samples_median(rates)));
    json_object_set_new(test, "spread", json_real(pt_samples_spread(rates)));
    json_object_set_new(test, "trials", pt_json_reals(timing->trials.values, timing->trials.count));

    char other[96];
    snprintf(other, sizeof other, "%s %s", name, goal == PT_GOAL_BATTERY ? "energy" : "P95");
    if (goal == PT_GOAL_BATTERY)
        pt_result_add_test(arm, other, PT_UNIT_EFFICIENCY, timing->merits.values,
                           timing->merits.count);
    else
        pt_result_add_test(arm, other, PT_UNIT_TIME, timing->p95_ms.values, timing->p95_ms.count);
}

// The search's races count first, then the contest's.
static size_t number_of(const pt_search *search, const pt_contest *contest, const pt_race *race) {
    for (pt_stage_id stage = 0; stage < PT_STAGE_COUNT; stage++)
        if (race == &search->races[stage])
            return stage;
    return PT_STAGE_COUNT + (size_t)(race - contest->races);
}

static pt_backend_text name_of(size_t number, const pt_race *race, const pt_arm *arm) {
    const pt_backend *backend = &arm->config.backend;
    pt_backend_text name = {"native"};
    if (backend->build[0])
        snprintf(name.text, sizeof name.text, "%s on %s", backend->build,
                 backend->device[0] ? backend->device : "CPU");
    else if (number < PT_STAGE_CONFIRMATION)
        snprintf(name.text, sizeof name.text, "%s", pt_tier_name(arm->config.tier));
    else if (number == PT_STAGE_CONFIRMATION)
        snprintf(name.text, sizeof name.text, "%s",
                 arm == &race->arms[race->arm_count - 1] ? "default" : "pick");
    return name;
}

static json_t *add_arm(json_t *result, size_t number, pt_goal goal, const pt_race *race,
                       const pt_arm *arm) {
    json_t *added = pt_result_add_arm(result, name_of(number, race, arm).text, &arm->config);
    json_object_set_new(added, "label", pt_json_text(pt_config_describe(&arm->config).text));
    json_object_update_new(
        added, json_pack("{s:o, s:s, s:o?, s:b, s:o}", "id",
                         json_sprintf("%zu.%td", number, arm - race->arms), "stage", race->stage,
                         "divergence", json_real(arm->check.divergence), "cores_refused",
                         arm->check.cores_refused, "rejection", pt_json_text(arm->rejection)));
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        pt_trial trial = pt_arm_trial(race, arm, phase);
        add_tests(added, pt_bench_test_name(&trial).text, &arm->phases[phase], goal);
    }
    return added;
}

json_t *pt_record_arm(const pt_search *search, const pt_contest *contest, const pt_race *race,
                      const pt_arm *arm) {
    json_t *holder = json_pack("{s:[]}", "arms");
    json_t *added =
        json_incref(add_arm(holder, number_of(search, contest, race), search->rig.goal, race, arm));
    pt_result_drop_folders(holder);
    json_decref(holder);
    return added;
}

static json_t *describe_gain(pt_speeds speeds, pt_speeds base) {
    if (base.decode == 0)
        return NULL;
    pt_speeds ratios = pt_speeds_over(speeds, base);
    return json_pack("{s:f, s:f, s:f}", "score", pt_score(ratios.prefill, ratios.decode), "prefill",
                     ratios.prefill, "decode", ratios.decode);
}

static json_t *describe_effects(const pt_findings *findings) {
    json_t *list = json_array();
    for (size_t i = 0; i < findings->effect_count; i++) {
        const pt_effect *effect = &findings->effects[i];
        json_array_append_new(
            list, json_pack("{s:s, s:s, s:f, s:f, s:b}", "lever", pt_lever_name(effect->lever),
                            "setting", pt_lever_setting(effect->lever, &effect->config).text,
                            "score", exp(effect->gain.value), "error", effect->gain.error, "flat",
                            pt_gain_is_flat(effect->gain)));
    }
    return list;
}

static json_t *describe_best(const pt_contest *contest, pt_phase phase) {
    const pt_phase_winner *best = &contest->best[phase];
    const pt_endurance *endurance = &best->endurance;
    const pt_config *config = &best->arm->config;
    return json_pack(
        "{s:o, s:o, s:f, s:o, s:o, s:o, s:o, s:o, s:o}", "backend",
        pt_json_text(pt_backend_describe(&config->backend).text), "settings",
        pt_result_settings(config), "ts", pt_samples_median(&best->arm->phases[phase].rates),
        "watts", pt_json_real(best->watts), "celsius_before",
        pt_json_real(endurance->celsius_before), "celsius_after",
        pt_json_real(endurance->celsius_after), "sustained_seconds",
        pt_json_real(endurance->seconds), "sustained_ts", pt_json_real(endurance->rate),
        "sustained_ratio", pt_json_real(endurance->ratio));
}

static json_t *describe_contest(const pt_contest *contest) {
    if (contest->race_count == 0)
        return NULL;
    return json_pack("{s:o, s:o, s:o}", "backend",
                     pt_json_text(pt_backend_describe(&contest->winner->config.backend).text),
                     "prefill", describe_best(contest, PT_PREFILL), "decode",
                     describe_best(contest, PT_DECODE));
}

static json_t *describe_verdict(const pt_search *search, const pt_contest *contest,
                                const pt_findings *findings) {
    static const char *const outcomes[] = {
        [PT_OUTCOME_DEFAULT] = "default",
        [PT_OUTCOME_TIE] = "tie",
        [PT_OUTCOME_BETTER] = "better",
        [PT_OUTCOME_DEFAULT_REJECTED] = "default rejected",
    };
    pt_speeds speeds = findings->speeds;
    return json_pack("{s:s, s:o, s:o, s:f, s:f, s:o?, s:o?, s:o, s:f, s:b, s:b, s:b, s:o?}",
                     "outcome", outcomes[findings->outcome], "label",
                     pt_json_text(pt_config_describe(&findings->winner->config).text), "winner",
                     pt_result_settings(&findings->winner->config), "prefill_ts", speeds.prefill,
                     "decode_ts", speeds.decode, "gain_over_generic",
                     describe_gain(speeds, findings->generic_speeds), "gain_over_default",
                     describe_gain(speeds, findings->default_speeds), "effects",
                     describe_effects(findings), "drift", findings->drift, "drifted",
                     findings->drifted, "noisy", pt_search_was_noisy(search), "unsafe_to_publish",
                     findings->unsafe, "comparison", describe_contest(contest));
}

json_t *pt_record_tune(const pt_setup *setup, const pt_search *search, const pt_contest *contest,
                       const pt_findings *findings) {
    const pt_rig *rig = &search->rig;
    json_t *result = pt_result_create("tune", &setup->device, &setup->model);
    pt_result_set_conditions(result, pt_conditions_json(&rig->before),
                             pt_conditions_json(&rig->after));
    // The confirmation comes first, with the default ahead, since that is what lab compares with.
    const pt_race *last = &search->races[PT_STAGE_CONFIRMATION];
    for (size_t i = last->arm_count; i-- > 0;)
        add_arm(result, PT_STAGE_CONFIRMATION, rig->goal, last, &last->arms[i]);
    for (size_t number = 0; number < PT_STAGE_COUNT + contest->race_count; number++) {
        const pt_race *race = number < PT_STAGE_COUNT ? &search->races[number]
                                                      : &contest->races[number - PT_STAGE_COUNT];
        for (size_t i = 0; race != last && i < race->arm_count; i++)
            add_arm(result, number, rig->goal, race, &race->arms[i]);
    }
    json_object_update_new(
        result,
        json_pack("{s:s, s:I, s:I, s:f, s:b, s:o?}", "goal", pt_goal_name(rig->goal), "trials",
                  (json_int_t)rig->trials, "discarded_trials", (json_int_t)rig->discarded,
                  "cooling_seconds", rig->cooling_seconds, "stayed_hot", rig->stayed_hot, "verdict",
                  findings ? describe_verdict(search, contest, findings) : NULL));
    return result;
}
