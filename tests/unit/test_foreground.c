#include "support/check.h"

#include "device/foreground.h"
#include "support/scratch.h"

static const json_t *in_cpuset(void **state, const char *name) {
    put_scratch_file(state, "proc/self/cpuset", name);
    return pt_foreground_json(*state);
}

static void only_the_top_app_is_in_the_foreground(void **state) {
    assert_true(json_is_null(pt_foreground_json(*state)));
    assert_true(json_is_null(in_cpuset(state, "/\n")));
    assert_true(json_is_true(in_cpuset(state, "/top-app\n")));
    assert_true(json_is_false(in_cpuset(state, "/foreground\n")));
    assert_true(json_is_false(in_cpuset(state, "/background\n")));
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(only_the_top_app_is_in_the_foreground)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
