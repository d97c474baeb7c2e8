#include "support/check.h"

#include <stdlib.h>

#include "base/process.h"

static pt_process_result run(const char *const *arguments) {
    pt_process_result result;
    pt_error error;
    assert_succeeded(pt_process_run(arguments, NULL, &result, &error), &error);
    return result;
}

static void arguments_pass_through_no_shell(void **state) {
    (void)state;
    pt_process_result result = run((const char *[]){"echo", "$HOME; `a`  *", NULL});
    assert_int_equal(result.status, 0);
    assert_string_equal(result.output, "$HOME; `a`  *\n");
    free(result.output);
}

static void both_streams_and_the_status_come_back(void **state) {
    (void)state;
    pt_process_result result =
        run((const char *[]){"sh", "-c", "cat; echo out; echo err >&2; exit 3", NULL});
    assert_int_equal(result.status, 3);
    assert_string_equal(result.output, "out\nerr\n");
    free(result.output);
    result = run((const char *[]){"sh", "-c", "kill -9 $$", NULL});
    assert_int_equal(result.status, 137);
    free(result.output);
}

static void failures_name_their_cause(void **state) {
    (void)state;
    pt_process_result result;
    pt_error error;
    assert_failed_with(pt_process_run((const char *[]){"./absent", NULL}, NULL, &result, &error),
                       &error, "cannot start ./absent: No such file");
    assert_failed_with(pt_process_run((const char *[]){"yes", NULL}, NULL, &result, &error), &error,
                       "wrote more than the limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_pass_through_no_shell),
        cmocka_unit_test(both_streams_and_the_status_come_back),
        cmocka_unit_test(failures_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
