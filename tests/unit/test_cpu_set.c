#include "support/check.h"

#include "base/numbers.h"
#include "base/random.h"
#include "device/cpu_features.h"
#include "device/cpu_set.h"

static void lists_are_written_as_linux_writes_them(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"0-3,6\n", "0-3,6"}, {"6,0,1,2,3", "0-3,6"},       {"4,5\r\n", "4-5"},
        {"\n", ""},           {"63-64,1023", "63-64,1023"}, {"0-1023", "0-1023"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_cpu_set set;
        pt_error error;
        assert_succeeded(pt_cpu_set_parse(cases[i][0], &set, &error), &error);
        assert_string_equal(pt_cpu_set_format(&set).text, cases[i][1]);
    }
}

static void malformed_lists_are_refused(void **state) {
    (void)state;
    static const char *const lists[] = {"3-1", "1024", "0,",  ",0",    "0-",
                                        "-1",  "a",    "0 1", "1-2-3", "99999999999999999999999"};
    for (size_t i = 0; i < PT_COUNT(lists); i++) {
        pt_cpu_set set;
        pt_error error;
        assert_failed_with(pt_cpu_set_parse(lists[i], &set, &error), &error, lists[i]);
    }
}

static void any_set_survives_formatting(void **state) {
    (void)state;
    pt_random random = {1};
    for (size_t round = 0; round <= 100; round++) {
        pt_cpu_set set = {0};
        size_t count = 0;
        for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++) {
            // Pairs with gaps of one make the longest text.
            if (round == 0 ? cpu % 3 != 2 : pt_random_unit(&random) * 100 < (double)round) {
                pt_cpu_set_add(&set, cpu);
                count++;
            }
        }
        pt_cpu_set parsed;
        pt_error error;
        assert_succeeded(pt_cpu_set_parse(pt_cpu_set_format(&set).text, &parsed, &error), &error);
        assert_memory_equal(&parsed, &set, sizeof set);
        assert_int_equal(pt_cpu_set_count(&set), count);
    }
}

static void features_are_whole_words(void **state) {
    (void)state;
    assert_int_equal(pt_features_listed("fp asimd svei8mm sve2"),
                     PT_FEATURE_NEON | PT_FEATURE_SVE2);
    assert_int_equal(pt_features_listed("avx2 fma"), 0);
    assert_int_equal(pt_features_listed("f16c avx2 fma avx512f"), PT_FEATURE_AVX2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_written_as_linux_writes_them),
        cmocka_unit_test(malformed_lists_are_refused),
        cmocka_unit_test(any_set_survives_formatting),
        cmocka_unit_test(features_are_whole_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
