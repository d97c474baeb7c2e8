// The search's rules, one at a time, on simulated phones without noise.
#include "support/check.h"

#include <math.h>
#include <string.h>

#include "support/phone.h"
#include "support/simulation.h"
#include "tune/divergence.h"

// Factors on the speed; a 0 stands for 1.
typedef struct factors {
    double tier[PT_TIER_COUNT];
    double threads[PT_PHASE_COUNT][9];
    double q8_at_depth;
    double batch_128;
    double hot_decode; // Once 8 threads have decoded for a second.
} factors;

static double or_one(double factor) {
    return factor > 0 ? factor : 1;
}

// The default leads by a little unless the factors say otherwise.
static double speed(const simulation *phone, const pt_config *config, pt_phase phase, bool deep) {
    const factors *by = phone->truth;
    const pt_config *first_guess = &phone->plan.first_guess;
    size_t threads = (phase == PT_PREFILL ? config->prefill : config->decode).threads;
    size_t default_threads =
        (phase == PT_PREFILL ? first_guess->prefill : first_guess->decode).threads;
    double rate = or_one(by->tier[config->tier]);
    rate *= by->threads[phase][threads] > 0 ? by->threads[phase][threads]
            : threads == default_threads    ? 1
                                            : 0.7;
    if (deep && config->kv_type == PT_KV_Q8)
        rate *= or_one(by->q8_at_depth);
    if (phase == PT_DECODE)
        return 20 * rate * (threads == 8 && phone->busy_seconds > 1 ? or_one(by->hot_decode) : 1);
    return 200 * rate *
           (config->batch == PT_DEFAULT_BATCH           ? 1
            : config->batch == 128 && by->batch_128 > 0 ? by->batch_128
                                                        : 0.9);
}

static simulation phone_with(const factors *by) {
    simulation phone = quiet_phone();
    phone.speed = speed;
    phone.truth = by;
    return phone;
}

static simulation phone_on_battery(const factors *by) {
    simulation phone = phone_with(by);
    phone.conditions.sensors = (pt_sensors){PT_SUPPLY_BATTERY, 80, 30, 40, PT_HEAT_UNKNOWN};
    phone.conditions.power = (pt_power){.watts = 1};
    return phone;
}

static pt_config winner(simulation phone, pt_goal goal, pt_search_outcome outcome) {
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, goal);
    pt_search_free(&search);
    assert_int_equal(search.outcome, outcome);
    return search.winner;
}

static void assert_refused(simulation phone, pt_goal goal, const char *words, size_t trials) {
    pt_search search;
    pt_error error;
    assert_failed_with(try_search(&phone, PT_EFFORT_NORMAL, goal, &search, &error), &error, words);
    assert_int_equal(phone.trials, trials);
    pt_search_free(&search);
}

static pt_gain effect_of(const pt_findings *findings, pt_lever lever, const char *setting) {
    const pt_effect *effect = findings->effects;
    while (effect->lever != lever ||
           strcmp(pt_lever_setting(lever, &effect->config).text, setting) != 0)
        assert_true(++effect < findings->effects + findings->effect_count);
    return effect->gain;
}

static void every_lever_is_found_and_its_effect_shown(void **state) {
    (void)state;
    simulation phone = phone_with(&(factors){.tier[PT_TIER_DOTPROD] = 1.25,
                                             .threads = {[PT_PREFILL][6] = 1.5, [PT_DECODE][8] = 2},
                                             .batch_128 = 1.2});
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_SPEED);
    pt_findings found;
    pt_findings_draw(&found, &search);
    assert_int_equal(search.outcome, PT_OUTCOME_BETTER);
    assert_int_equal(search.winner.tier, PT_TIER_DOTPROD);
    assert_string_equal(pt_cpu_set_format(&search.winner.prefill.cpus).text, "0-5");
    assert_int_equal(search.winner.decode.threads, 8);
    assert_int_equal(search.winner.batch, 128);
    assert_int_equal(search.winner.context, 0);
    // Exact, so no warm-up was counted.
    assert_float_equal(found.speeds.prefill, 200 * 1.25 * 1.5 * 1.2, 1e-3);
    assert_float_equal(found.speeds.decode, 20 * 1.25 * 2, 1e-3);
    assert_float_equal(found.default_speeds.decode, 20, 1e-3);
    assert_float_equal(found.generic_speeds.prefill, 200.0 / 30, 1e-3);
    assert_float_equal(effect_of(&found, PT_LEVER_KERNELS, "i8mm").value, -log(1.25), 1e-6);
    assert_float_equal(effect_of(&found, PT_LEVER_DECODE_CORES, "2 on 6-7").value, -0.65 * log(2),
                       1e-6);
    assert_float_equal(effect_of(&found, PT_LEVER_BATCH, "512").value, -0.35 * log(1.2), 1e-6);
    assert_true(pt_gain_is_flat(effect_of(&found, PT_LEVER_CACHE, "q8_0")));
    assert_false(found.drifted || found.unsafe || pt_search_was_noisy(&search));

    pt_tuned tuned = pt_findings_to_store(&found, &search.winner);
    assert_int_equal(tuned.decode.count, phone.plan.team_count);
    assert_int_equal(tuned.decode.teams[0].threads, 8);
    assert_int_equal(tuned.decode.teams[1].threads, 2);
    pt_search_free(&search);
}

static void clear_losers_stop_after_one_lap(void **state) {
    (void)state;
    simulation phone = phone_with(&(factors){.tier[PT_TIER_NEON] = 0.5});
    pt_search search = search_for(&phone, PT_EFFORT_FULL, PT_GOAL_SPEED);
    assert_int_equal(search.races[PT_STAGE_KERNELS].rounds, 2);
    for (const pt_race *race = search.races + 1; race < search.races + PT_STAGE_COUNT; race++)
        for (size_t i = 0; i < race->arm_count; i++)
            assert_in_range(race->arms[i].config.tier, PT_TIER_DOTPROD, PT_TIER_I8MM);
    pt_search_free(&search);
}

static void a_tie_goes_to_the_cheaper_setting(void **state) {
    (void)state;
    factors by = {.tier[PT_TIER_NEON] = 0.5, .threads[PT_DECODE][1] = 0.995, .q8_at_depth = 1.003};
    pt_config config = winner(phone_with(&by), PT_GOAL_SPEED, PT_OUTCOME_TIE);
    assert_int_equal(config.decode.threads, 1);
    assert_int_equal(config.kv_type, PT_KV_F16);
    assert_int_equal(config.tier, PT_TIER_I8MM);
    by = (factors){.threads[PT_DECODE][1] = 0.96};
    assert_int_equal(winner(phone_with(&by), PT_GOAL_SPEED, PT_OUTCOME_DEFAULT).decode.threads, 2);
}

static void the_8_bit_cache_wins_at_depth_if_its_answers_hold(void **state) {
    (void)state;
    simulation phone = phone_with(&(factors){.q8_at_depth = 1.1});
    assert_int_equal(winner(phone, PT_GOAL_SPEED, PT_OUTCOME_BETTER).kv_type, PT_KV_Q8);
    phone.q8_divergence = 0.06;
    assert_int_equal(winner(phone, PT_GOAL_SPEED, PT_OUTCOME_DEFAULT).kv_type, PT_KV_F16);
}

static void wrong_or_failing_kernels_are_rejected_with_the_reason(void **state) {
    (void)state;
    simulation phone = phone_with(&(factors){.tier = {[PT_TIER_DOTPROD] = 3, [PT_TIER_I8MM] = 3}});
    phone.tier_divergence[PT_TIER_I8MM] = 0.2;
    phone.failing_tiers = 1U << PT_TIER_DOTPROD;
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_SPEED);
    assert_int_equal(search.winner.tier, PT_TIER_NEON);
    assert_int_equal(search.outcome, PT_OUTCOME_DEFAULT_REJECTED);
    const pt_arm *arms = search.races[PT_STAGE_KERNELS].arms;
    assert_string_equal(arms[2].rejection, "out of memory");
    assert_non_null(strstr(arms[3].rejection, "wrong answers"));
    assert_int_equal(arms[3].phases[PT_DECODE].rates.count, 0);
    pt_search_free(&search);

    phone.tier_divergence[PT_TIER_NEON] = NAN;
    assert_int_equal(winner(phone, PT_GOAL_SPEED, PT_OUTCOME_DEFAULT_REJECTED).tier,
                     PT_TIER_PORTABLE);
    phone.tier_divergence[PT_TIER_PORTABLE] = NAN;
    assert_refused(phone, PT_GOAL_SPEED, "reference kernels failed", phone.trials);
}

// Only the confirmation has the default's two teams at depth.
static void fade_in_the_confirmation(simulation *phone) {
    const pt_config *config = &phone->config;
    if (config->tier == PT_TIER_DOTPROD && config->context > 512 &&
        !pt_team_equal(&config->prefill, &config->decode))
        phone->slowdown = 1.3;
}

static void a_pick_must_win_again_in_a_fresh_run(void **state) {
    (void)state;
    simulation phone = phone_with(&(factors){.tier[PT_TIER_DOTPROD] = 1.2});
    assert_int_equal(winner(phone, PT_GOAL_SPEED, PT_OUTCOME_BETTER).tier, PT_TIER_DOTPROD);
    phone.on_trial = fade_in_the_confirmation;
    assert_int_equal(winner(phone, PT_GOAL_SPEED, PT_OUTCOME_DEFAULT).tier, PT_TIER_I8MM);
}

static void drift_makes_no_winner_and_is_reported(void **state) {
    (void)state;
    simulation phone = quiet_phone();
    phone.drift = 0.03;
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_SPEED);
    pt_findings found;
    pt_findings_draw(&found, &search);
    assert_int_not_equal(search.outcome, PT_OUTCOME_BETTER);
    assert_float_equal(search.gain.value, 0, 1e-6);
    assert_true(found.drifted);
    assert_float_equal(found.drift, 1 / 1.03 - 1, 1e-6);
    pt_search_free(&search);
}

static void a_wide_spread_is_unsafe_to_publish(void **state) {
    (void)state;
    simulation phone = quiet_phone();
    phone.noise = 0.3;
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_SPEED);
    pt_findings found;
    pt_findings_draw(&found, &search);
    assert_true(found.unsafe && pt_search_was_noisy(&search));
    pt_search_free(&search);
}

static void cooling_is_awaited_but_not_for_ever(void **state) {
    (void)state;
    for (int cools = 0; cools <= 1; cools++) {
        simulation phone = phone_on_battery(&(factors){0});
        phone.conditions.sensors.cpu_celsius = 70;
        phone.cooling = cools;
        pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_SPEED);
        assert_float_equal(phone.rested_seconds, cools ? 10 : 60, 0.3);
        assert_int_equal(search.rig.stayed_hot, !cools);
        assert_float_equal(search.rig.before.sensors.cpu_celsius, 70, 0);
        assert_float_equal(search.rig.after.sensors.cpu_celsius, cools ? 60 : 70, 0.3);
        pt_search_free(&search);
    }
}

static void drain(simulation *phone) {
    phone->conditions.sensors.battery_percent--;
}

static void a_low_battery_is_refused_unless_it_is_charging(void **state) {
    (void)state;
    simulation phone = phone_on_battery(&(factors){0});
    phone.conditions.sensors.battery_percent = 19;
    assert_refused(phone, PT_GOAL_SPEED, "the battery is at 19%", 0);
    phone.conditions.sensors.supply = PT_SUPPLY_PLUGGED_IN;
    winner(phone, PT_GOAL_SPEED, PT_OUTCOME_DEFAULT);
    phone.conditions.sensors = (pt_sensors){PT_SUPPLY_BATTERY, 25, 30, 40, PT_HEAT_UNKNOWN};
    phone.on_trial = drain;
    assert_refused(phone, PT_GOAL_SPEED, "the battery is at 19%", 6);
}

static void lose_big_cores_in_trial_5(simulation *phone) {
    if (phone->trials == 5) {
        phone->conditions.allowed = cpus_of("0-5");
        phone->slowdown = 100;
    }
}

static void regain_cores(simulation *phone) {
    phone->conditions.allowed = cpus_of(phone->rested_seconds < 5 ? "0-5" : "0-7");
}

static void a_trial_whose_cores_changed_is_discarded(void **state) {
    (void)state;
    simulation phone = phone_with(&(factors){0});
    phone.on_trial = lose_big_cores_in_trial_5;
    assert_refused(phone, PT_GOAL_SPEED, "cores changed from 0-7 to 0-5", 5);
    phone.on_pause = regain_cores;
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_SPEED);
    assert_int_equal(search.rig.discarded, 1);
    const pt_samples *rates = &search.races[PT_STAGE_KERNELS].arms[3].phases[PT_DECODE].rates;
    assert_int_equal(rates->count, 2);
    assert_float_equal(rates->values[1], 20, 1e-6);
    pt_search_free(&search);
}

static void the_battery_goal_ranks_each_phase_by_its_own_power(void **state) {
    (void)state;
    simulation phone = phone_on_battery(&(factors){0});
    phone.watts_a_thread[PT_DECODE] = 2; // So 14 tokens take 3 joules, and 20 take 5.
    pt_search search = search_for(&phone, PT_EFFORT_NORMAL, PT_GOAL_BATTERY);
    assert_int_equal(search.outcome, PT_OUTCOME_BETTER);
    assert_int_equal(search.winner.prefill.threads, 8);
    assert_int_equal(search.winner.decode.threads, 1);
    const pt_timing *phases = search.races[PT_STAGE_CONFIRMATION].arms[0].phases;
    assert_float_equal(pt_samples_median(&phases[PT_PREFILL].merits), 200, 1e-3);
    assert_float_equal(pt_samples_median(&phases[PT_DECODE].merits), 14.0 / 3, 1e-3);
    pt_search_free(&search);
}

static void lose_the_gauge(simulation *phone) {
    phone->conditions.power = (pt_power){NAN, "it changed too seldom"};
}

static void the_battery_goal_never_estimates(void **state) {
    (void)state;
    assert_refused(quiet_phone(), PT_GOAL_BATTERY, "unavailable: there is no gauge", 0);
    simulation phone = phone_on_battery(&(factors){0});
    phone.on_trial = lose_the_gauge;
    assert_refused(phone, PT_GOAL_BATTERY, "unavailable: it changed too seldom", 1);
    phone.conditions.sensors.supply = PT_SUPPLY_PLUGGED_IN;
    assert_refused(phone, PT_GOAL_BATTERY, "unplug", 0);
}

static void the_steady_goal_shuns_throttling_and_stutter(void **state) {
    (void)state;
    factors by = {.threads[PT_DECODE][8] = 1.2};
    simulation phone = phone_with(&by);
    assert_int_equal(winner(phone, PT_GOAL_STEADY, PT_OUTCOME_BETTER).decode.threads, 8);
    phone.stuttering_threads = 8;
    assert_int_equal(winner(phone, PT_GOAL_SPEED, PT_OUTCOME_BETTER).decode.threads, 8);
    assert_int_equal(winner(phone, PT_GOAL_STEADY, PT_OUTCOME_DEFAULT).decode.threads, 2);
    by = (factors){.threads[PT_DECODE][8] = 2.5, .hot_decode = 0.3};
    phone = phone_with(&by);
    assert_int_equal(winner(phone, PT_GOAL_STEADY, PT_OUTCOME_DEFAULT).decode.threads, 2);
}

static void cancelling_stops_at_once_and_keeps_the_samples(void **state) {
    (void)state;
    simulation whole = quiet_phone();
    pt_search search = search_for(&whole, PT_EFFORT_QUICK, PT_GOAL_SPEED);
    pt_search_free(&search);
    for (size_t trial = 2; trial <= whole.trials; trial += 5) {
        simulation phone = quiet_phone();
        phone.cancel_at = trial;
        pt_error error;
        assert_false(try_search(&phone, PT_EFFORT_QUICK, PT_GOAL_SPEED, &search, &error));
        assert_true(error.cancelled);
        assert_int_equal(phone.trials, trial);
        assert_true(search.races[0].arms[0].phases[PT_DECODE].rates.count > 0);
        pt_search_free(&search);
    }
}

static void decode_weighs_more_than_prefill(void **state) {
    (void)state;
    assert_float_equal(pt_score(1, 2), 1.5692, 1e-4);
    assert_float_equal(pt_score(2, 1), 1.2746, 1e-4);
}

static void divergence_is_in_nats(void **state) {
    (void)state;
    const float sharp[] = {20, 0, 0, 0};
    assert_float_equal(pt_divergence(sharp, (const float[]){23, 3, 3, 3}, 4), 0, 1e-6);
    assert_float_equal(pt_divergence(sharp, (const float[]){20, 20, 0, 0}, 4), log(2), 1e-6);
    assert_false(isfinite(pt_divergence(sharp, (const float[]){20, NAN, 0, 0}, 4)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_lever_is_found_and_its_effect_shown),
        cmocka_unit_test(clear_losers_stop_after_one_lap),
        cmocka_unit_test(a_tie_goes_to_the_cheaper_setting),
        cmocka_unit_test(the_8_bit_cache_wins_at_depth_if_its_answers_hold),
        cmocka_unit_test(wrong_or_failing_kernels_are_rejected_with_the_reason),
        cmocka_unit_test(a_pick_must_win_again_in_a_fresh_run),
        cmocka_unit_test(drift_makes_no_winner_and_is_reported),
        cmocka_unit_test(a_wide_spread_is_unsafe_to_publish),
        cmocka_unit_test(cooling_is_awaited_but_not_for_ever),
        cmocka_unit_test(a_low_battery_is_refused_unless_it_is_charging),
        cmocka_unit_test(a_trial_whose_cores_changed_is_discarded),
        cmocka_unit_test(the_battery_goal_ranks_each_phase_by_its_own_power),
        cmocka_unit_test(the_battery_goal_never_estimates),
        cmocka_unit_test(the_steady_goal_shuns_throttling_and_stutter),
        cmocka_unit_test(cancelling_stops_at_once_and_keeps_the_samples),
        cmocka_unit_test(decode_weighs_more_than_prefill),
        cmocka_unit_test(divergence_is_in_nats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
