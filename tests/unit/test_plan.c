#include "support/check.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "support/phone.h"
#include "tune/applied.h"
#include "tune/plan.h"

static void assert_team(pt_team team, size_t threads, const char *cpus) {
    assert_int_equal(team.threads, threads);
    assert_string_equal(pt_cpu_set_format(&team.cpus).text, cpus);
}

static void decode_starts_on_the_big_cores(void **state) {
    (void)state;
    pt_device phone = phone_allowing("0-7");
    pt_config config = pt_default_config(&phone);
    assert_int_equal(config.tier, PT_TIER_I8MM);
    assert_team(config.prefill, 8, "0-7");
    assert_team(config.decode, 2, "6-7");
}

static void threads_go_to_the_fastest_clusters(void **state) {
    (void)state;
    pt_device phone = phone_allowing("0-7");
    assert_team(pt_fastest_team(&phone, 1), 1, "6-7");
    assert_team(pt_fastest_team(&phone, 3), 3, "0-7");
    assert_team(pt_fastest_team(&phone, 20), 8, "0-7");
}

static void a_second_hardware_thread_is_only_a_candidate(void **state) {
    (void)state;
    pt_device device = phone_allowing("0-5");
    device.topology.second_threads = cpus_of("1,3,5");
    pt_plan plan = pt_plan_for(&device);
    assert_team(plan.first_guess.prefill, 3, "0-5");
    assert_team(plan.teams[1], 6, "0-5");
}

static void every_mask_gets_distinct_teams_within_it(void **state) {
    (void)state;
    pt_device phone = phone_allowing("");
    for (phone.allowed.words[0] = 1; phone.allowed.words[0] < 256; phone.allowed.words[0]++) {
        pt_plan plan = pt_plan_for(&phone);
        pt_error error;
        assert_succeeded(pt_config_runs_on(&plan.first_guess, &phone, &error), &error);
        assert_int_equal(plan.tier_count, 4);
        for (size_t i = 0; i < plan.team_count; i++) {
            assert_true(pt_cpu_set_contains(&phone.allowed, &plan.teams[i].cpus));
            assert_in_range(plan.teams[i].threads, 1, pt_cpu_set_count(&plan.teams[i].cpus));
            for (size_t j = 0; j < i; j++)
                assert_false(pt_team_equal(&plan.teams[i], &plan.teams[j]));
        }
    }
}

static void a_config_needs_its_kernels_and_its_cores(void **state) {
    (void)state;
    pt_device phone = phone_allowing("0-7");
    pt_config config = pt_default_config(&phone);
    pt_error error;
    pt_device in_background = phone_allowing("0-3");
    assert_failed_with(pt_config_runs_on(&config, &in_background, &error), &error, "are 0-3");
    phone.features = PT_FEATURE_NEON | PT_FEATURE_DOTPROD;
    assert_failed_with(pt_config_runs_on(&config, &phone, &error), &error, "i8mm kernels");
}

static void assert_proposed(const pt_plan *plan, const char *cpus) {
    pt_cpu_set set = cpus_of(cpus);
    size_t place = 0;
    while (!pt_team_equal(&plan->teams[place], &(pt_team){set, pt_cpu_set_count(&set)}))
        assert_true(++place < plan->team_count);
}

static void real_phones_get_sensible_plans(void **state) {
    (void)state;
    static const struct {
        const char *name;
        pt_tier tier;
        const char *prefill, *decode, *slowest, *fastest;
    } phones[] = {
        {"tensor-g2", PT_TIER_DOTPROD, "0-7", "4-7", "0-3", "6-7"},
        {"pixel-8-tensor-g3", PT_TIER_I8MM, "0-8", "4-8", "0-3", "8"},
        {"snapdragon-8-gen-3", PT_TIER_I8MM, "0-7", "2-7", "0-1", "7"},
        {"snapdragon-8-elite", PT_TIER_I8MM, "0-7", "0-7", "0-5", "6-7"},
        {"mate-20-kirin-980", PT_TIER_DOTPROD, "0-7", "4-7", "0-3", "6-7"},
        {"oppo-r15-helio-p60", PT_TIER_NEON, "0-7", "4-7", "0-3", "4-7"},
        {"galaxy-s9-exynos-9810", PT_TIER_NEON, "0-7", "4-7", "0-3", "4-7"},
        {"galaxy-s7-exynos-8890", PT_TIER_NEON, "0-5", "4-5", "0-3", "4-5"},
        {"meizu-pro-7-plus-helio-x30", PT_TIER_NEON, "0-4,8", "0-4,8", "0-3", "8"},
    };
    const char *corpus = getenv("PALMTUNE_CORPUS");
    if (!corpus)
        skip();
    for (size_t i = 0; i < PT_COUNT(phones); i++) {
        pt_path root;
        pt_device device;
        pt_error error;
        assert_succeeded(pt_path_format(&root, &error, "%s/devices/%s", corpus, phones[i].name) &&
                             pt_device_detect(&device, root.text, &error),
                         &error);
        pt_plan plan = pt_plan_for(&device);
        assert_int_equal(plan.first_guess.tier, phones[i].tier);
        assert_int_equal(plan.tier_count, 2 + phones[i].tier - PT_TIER_NEON);
        assert_string_equal(pt_cpu_set_format(&plan.first_guess.prefill.cpus).text,
                            phones[i].prefill);
        assert_string_equal(pt_cpu_set_format(&plan.first_guess.decode.cpus).text,
                            phones[i].decode);
        assert_proposed(&plan, phones[i].slowest);
        assert_proposed(&plan, phones[i].fastest);
    }
}

static pt_setup adapted(const char *allowed, pt_tuned_match match) {
    const pt_ranking ranking = {
        {{cpus_of("6-7"), 2}, {cpus_of("0-5"), 3}, {cpus_of("0-5"), 6}, {cpus_of("0-7"), 8}}, 4};
    pt_setup setup = {.device = phone_allowing(allowed)};
    setup.config = pt_default_config(&setup.device);
    pt_applied_adapt(
        &setup, &(pt_tuned){PT_TIER_DOTPROD, PT_KV_Q8, 128, .prefill = ranking, .decode = ranking},
        match);
    assert_int_equal(setup.config.tier, PT_TIER_DOTPROD);
    return setup;
}

static void lost_cores_give_way_to_the_best_measured_ones(void **state) {
    (void)state;
    assert_false(adapted("0-7", (pt_tuned_match){0}).cores_taken);
    assert_team(adapted("0-7", (pt_tuned_match){0}).config.prefill, 2, "6-7");
    assert_true(adapted("0-6", (pt_tuned_match){0}).cores_taken);
    assert_team(adapted("0-6", (pt_tuned_match){0}).config.decode, 3, "0-5");
    assert_team(adapted("0-3", (pt_tuned_match){0}).config.decode, 4, "0-3");
}

static void stale_settings_hold_where_they_are_valid(void **state) {
    (void)state;
    pt_setup setup = adapted("0-7", (pt_tuned_match){.other_program = true});
    assert_string_equal(setup.changed, "program");
    assert_int_equal(setup.config.kv_type, PT_KV_Q8);
    setup = adapted("0-7", (pt_tuned_match){.other_model = true});
    assert_string_equal(setup.changed, "model");
    assert_int_equal(setup.config.kv_type, PT_KV_F16);
    setup = adapted("0-7", (pt_tuned_match){.other_device = true});
    assert_string_equal(setup.changed, "device");
    assert_team(setup.config.prefill, 8, "0-7");
}

static void a_tune_on_few_cores_does_not_hold_back_the_rest(void **state) {
    (void)state;
    const pt_team narrow[] = {{cpus_of("0-3"), 4}, {cpus_of("0-7"), 1}}; // By a mask, by a quota.
    for (size_t i = 0; i < PT_COUNT(narrow); i++) {
        const pt_ranking ranking = {{narrow[i]}, 1};
        pt_setup setup = {.device = phone_allowing("0-7")};
        setup.config = pt_default_config(&setup.device);
        pt_applied_adapt(
            &setup,
            &(pt_tuned){PT_TIER_DOTPROD, PT_KV_F16, 128, .prefill = ranking, .decode = ranking},
            (pt_tuned_match){0});
        assert_string_equal(setup.changed, "set of allowed cores");
        assert_int_equal(setup.config.tier, PT_TIER_DOTPROD);
        assert_team(setup.config.decode, 2, "6-7");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decode_starts_on_the_big_cores),
        cmocka_unit_test(threads_go_to_the_fastest_clusters),
        cmocka_unit_test(a_second_hardware_thread_is_only_a_candidate),
        cmocka_unit_test(every_mask_gets_distinct_teams_within_it),
        cmocka_unit_test(a_config_needs_its_kernels_and_its_cores),
        cmocka_unit_test(real_phones_get_sensible_plans),
        cmocka_unit_test(lost_cores_give_way_to_the_best_measured_ones),
        cmocka_unit_test(stale_settings_hold_where_they_are_valid),
        cmocka_unit_test(a_tune_on_few_cores_does_not_hold_back_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
