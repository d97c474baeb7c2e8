// The search, on a simulated phone whose true speeds are known.
#include "support/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "support/phone.h"
#include "tune/divergence.h"
#include "tune/search.h"

typedef struct simulation {
    double tier_speed[PT_TIER_COUNT];
    double tier_divergence[PT_TIER_COUNT];
    double threads_speed[PT_PHASE_COUNT][9];
    double q8_speed; // At depth.
    double q8_divergence;
    double noise; // Each time is off by up to this share.
    double drift; // Each trial is slower than the last by this share.
    pt_tier failing_tier;
    size_t cancel_at; // The number of the trial that is cancelled; 0 for none.
    pt_random random;
    size_t trials;
    size_t portable_tokens;
    const pt_config *last; // A change of arm makes the next trial ten times slower.
} simulation;

static simulation flat_phone(void) {
    simulation phone = {.q8_speed = 1, .failing_tier = PT_TIER_COUNT};
    for (pt_tier tier = 0; tier < PT_TIER_COUNT; tier++)
        phone.tier_speed[tier] = tier == PT_TIER_PORTABLE ? 1.0 / 30 : 1;
    for (size_t threads = 1; threads <= 8; threads++)
        phone.threads_speed[PT_PREFILL][threads] = phone.threads_speed[PT_DECODE][threads] = 1;
    return phone;
}

static bool check(void *context, const pt_config *config, const pt_progress *progress,
                  pt_check *result, pt_error *error) {
    (void)progress;
    simulation *phone = context;
    phone->last = config;
    *result = (pt_check){.divergence = config->kv_type == PT_KV_Q8
                                           ? phone->q8_divergence
                                           : phone->tier_divergence[config->tier]};
    return config->tier != phone->failing_tier || PT_FAIL(error, "out of memory");
}

static double seconds(simulation *phone, size_t tokens, double rate) {
    return (double)tokens / rate * (1 + phone->noise * (2 * pt_random_unit(&phone->random) - 1));
}

static bool measure(void *context, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    simulation *phone = context;
    assert_true(trial->depth + trial->prefill + trial->decode <= config->context);
    double speed = phone->tier_speed[config->tier] / pow(1 + phone->drift, (double)++phone->trials);
    speed *= config->kv_type == PT_KV_Q8 && trial->depth ? phone->q8_speed : 1;
    speed *= config == phone->last ? 1 : 0.1;
    phone->last = config;
    if (config->tier == PT_TIER_PORTABLE)
        phone->portable_tokens += trial->prefill + trial->decode;
    times->prefill_seconds =
        seconds(phone, trial->prefill,
                200 * speed * phone->threads_speed[PT_PREFILL][config->prefill.threads]);
    times->decode_seconds = seconds(
        phone, trial->decode, 20 * speed * phone->threads_speed[PT_DECODE][config->decode.threads]);
    return pt_progress_report(progress, "trial", 0, error);
}

static bool keep_going(void *context, const char *task, double fraction) {
    (void)task;
    const simulation *phone = context;
    assert_true(fraction >= 0 && fraction <= 1);
    return phone->cancel_at == 0 || phone->trials < phone->cancel_at;
}

static pt_verdict *try_search(simulation *phone, pt_error *error) {
    const pt_device device = phone_allowing("0-7");
    const pt_plan plan = pt_plan_for(&device);
    return pt_search(&plan, PT_EFFORT_NORMAL, &(pt_probe){check, measure, phone, 4096},
                     &(pt_progress){keep_going, phone}, error);
}

static pt_verdict *search(simulation *phone) {
    pt_error error;
    pt_verdict *verdict = try_search(phone, &error);
    assert_succeeded(verdict != NULL, &error);
    return verdict;
}

static pt_config winner(simulation phone) {
    pt_verdict *verdict = search(&phone);
    pt_config config = verdict->winner;
    free(verdict);
    return config;
}

static bool is_default(pt_config config) {
    return config.tier == PT_TIER_I8MM && config.prefill.threads == 8 &&
           config.decode.threads == 2 && config.kv_type == PT_KV_F16;
}

static void each_phase_gets_its_best_cores_and_warm_up_is_excluded(void **state) {
    (void)state;
    simulation phone = flat_phone();
    phone.tier_speed[PT_TIER_DOTPROD] = 1.25;
    phone.threads_speed[PT_PREFILL][2] = 1.5;
    phone.threads_speed[PT_DECODE][8] = 2;
    pt_verdict *verdict = search(&phone);
    assert_int_equal(verdict->winner.tier, PT_TIER_DOTPROD);
    assert_string_equal(pt_cpu_set_format(&verdict->winner.prefill.cpus).text, "6-7");
    assert_int_equal(verdict->winner.decode.threads, 8);
    assert_int_equal(verdict->winner.context, 0);
    assert_float_equal(verdict->speeds.prefill, 200 * 1.25 * 1.5, 1e-3);
    assert_float_equal(verdict->speeds.decode, 20 * 1.25 * 2, 1e-3);
    assert_float_equal(verdict->default_speeds.decode, 20, 1e-3);
    assert_float_equal(verdict->generic_speeds.prefill, 200.0 / 30, 1e-3);
    free(verdict);
}

static void decode_weighs_more_than_prefill(void **state) {
    (void)state;
    assert_float_equal(pt_score((pt_speeds){.prefill = 1, .decode = 2}), 1.5692, 1e-4);
    assert_float_equal(pt_score((pt_speeds){.prefill = 2, .decode = 1}), 1.2746, 1e-4);
}

static void wrong_or_failing_kernels_are_rejected_with_the_reason(void **state) {
    (void)state;
    simulation phone = flat_phone();
    phone.tier_speed[PT_TIER_I8MM] = phone.tier_speed[PT_TIER_DOTPROD] = 3;
    phone.tier_divergence[PT_TIER_I8MM] = 0.2;
    phone.failing_tier = PT_TIER_DOTPROD;
    pt_verdict *verdict = search(&phone);
    assert_int_equal(verdict->winner.tier, PT_TIER_NEON);
    for (const pt_arm *arm = verdict->arms; arm < verdict->arms + verdict->arm_count; arm++) {
        if (arm->config.tier == PT_TIER_I8MM)
            assert_non_null(strstr(arm->rejection, "wrong answers"));
        if (arm->config.tier == PT_TIER_DOTPROD)
            assert_string_equal(arm->rejection, "out of memory");
    }
    free(verdict);

    phone.tier_divergence[PT_TIER_NEON] = NAN;
    assert_int_equal(winner(phone).tier, PT_TIER_PORTABLE);
    phone.tier_divergence[PT_TIER_PORTABLE] = NAN;
    pt_error error;
    assert_failed_with(try_search(&phone, &error) != NULL, &error, "reference kernels failed");
}

static void the_8_bit_cache_must_really_win(void **state) {
    (void)state;
    simulation phone = flat_phone();
    phone.q8_speed = 1.04;
    assert_int_equal(winner(phone).kv_type, PT_KV_F16);
    phone.q8_speed = 1.1;
    assert_int_equal(winner(phone).kv_type, PT_KV_Q8);
    phone.q8_divergence = 0.2;
    assert_int_equal(winner(phone).kv_type, PT_KV_F16);
}

static void drift_alone_makes_no_winner(void **state) {
    (void)state;
    simulation phone = flat_phone();
    phone.drift = 0.03;
    assert_true(is_default(winner(phone)));
}

static void noise_rarely_makes_a_winner_or_hides_one(void **state) {
    (void)state;
    size_t false_winners = 0;
    size_t missed_winners = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        simulation phone = flat_phone();
        phone.random.state = seed;
        phone.noise = 0.05;
        false_winners += !is_default(winner(phone));
        phone.tier_speed[PT_TIER_DOTPROD] = 1.2;
        missed_winners += winner(phone).tier != PT_TIER_DOTPROD;
    }
    assert_in_range(false_winners, 0, 20);
    assert_in_range(missed_winners, 0, 2);
}

static void hopeless_arms_get_short_trials(void **state) {
    (void)state;
    simulation phone = flat_phone();
    free(search(&phone));
    assert_in_range(phone.portable_tokens, 1, 128);
}

static void cancelling_stops_at_once(void **state) {
    (void)state;
    simulation whole = flat_phone();
    free(search(&whole));
    for (size_t trial = 1; trial <= whole.trials; trial += 7) {
        simulation phone = flat_phone();
        phone.cancel_at = trial;
        pt_error error;
        assert_null(try_search(&phone, &error));
        assert_true(error.cancelled);
        assert_int_equal(phone.trials, trial);
    }
}

static void divergence_sees_errors_in_sharp_and_in_flat_predictions(void **state) {
    (void)state;
    const float sharp[] = {20, 0, 0, 0};
    assert_float_equal(pt_divergence(sharp, (const float[]){23, 3, 3, 3}, 4), 0, 1e-6);
    assert_float_equal(pt_divergence(sharp, (const float[]){20, 20, 0, 0}, 4), log(2), 1e-6);
    const float flat[] = {0.01F, 0, 0, 0};
    assert_true(pt_divergence(flat, (const float[]){0.0101F, 0, 0, 0}, 4) < PT_MAX_DIVERGENCE);
    assert_true(pt_divergence(flat, (const float[]){0, 0.01F, 0, 0}, 4) > 1);
    assert_false(isfinite(pt_divergence(sharp, (const float[]){20, NAN, 0, 0}, 4)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_phase_gets_its_best_cores_and_warm_up_is_excluded),
        cmocka_unit_test(decode_weighs_more_than_prefill),
        cmocka_unit_test(wrong_or_failing_kernels_are_rejected_with_the_reason),
        cmocka_unit_test(the_8_bit_cache_must_really_win),
        cmocka_unit_test(drift_alone_makes_no_winner),
        cmocka_unit_test(noise_rarely_makes_a_winner_or_hides_one),
        cmocka_unit_test(hopeless_arms_get_short_trials),
        cmocka_unit_test(cancelling_stops_at_once),
        cmocka_unit_test(divergence_sees_errors_in_sharp_and_in_flat_predictions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
