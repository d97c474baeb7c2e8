#include "support/check.h"

#include "support/phone.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decode_starts_on_the_big_cores),
        cmocka_unit_test(threads_go_to_the_fastest_clusters),
        cmocka_unit_test(a_second_hardware_thread_is_only_a_candidate),
        cmocka_unit_test(every_mask_gets_distinct_teams_within_it),
        cmocka_unit_test(a_config_needs_its_kernels_and_its_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
