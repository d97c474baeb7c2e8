#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "chat/builtin/calculator.h"
#include "chat/builtin/tools.h"
#include "support/check.h"

static void assert_value(const char *expression, const char *expected) {
    pt_buffer result = {0};
    pt_error error;
    assert_succeeded(pt_calculate(pt_span_of(expression), &result, &error), &error);
    assert_string_equal(result.data, expected);
    pt_buffer_free(&result);
}

static void assert_refused(pt_span expression, const char *words) {
    pt_buffer result = {0};
    pt_error error;
    assert_failed_with(pt_calculate(expression, &result, &error), &error, words);
    assert_int_equal(result.size, 0);
}

// The long values are Python's, with its integers and fractions.
static void values_are_exact_where_they_can_be(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"17*23", "391"},
        {" 1 + 2 * 3 - 4 ", "3"},
        {"10 - 4 - 3", "3"},
        {"64 / 4 / 2", "8"},
        {"0.1 + .2", "0.3"},
        {"1/3 * 3", "1"},
        {"1 / -1024", "-0.0009765625"},
        {"-2^2", "-4"},
        {"2^3^2", "512"},
        {"2 ** -2", "0.25"},
        {"(-2)^3", "-8"},
        {"2^100", "1267650600228229401496703205376"},
        {"123456789012345678 * 987654321", "121932631124828531222374638"},
        {"25!", "15511210043330985984000000"},
        {"1.5e3 + 2E-2", "1500.02"},
        {"-7 % 3", "2"},
        {"5.5 % 2", "1.5"},
        {"6 \u00D7 7 \u00F7 2 \u2212 1", "20"},
        {"SQRT(6.25)", "2.5"},
        {"round(2.5) + round(-0.5) + floor(-1.5) + ceil(1.2) + abs(-4)", "6"},
        {"1^1e30", "1"},
        {"2/3", "about 0.666666666667"},
        {"sqrt(2)", "about 1.41421356237"},
        {"2^200", "about 1.60693804426e+60"},
        {"100!", "about 9.33262154439e+157"},
        {"8^(1/3)", "about 2"},
        {"cos(Pi) + ln(e) + log10(1000)", "about 3"},
        {"1e300", "about 1e+300"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_value(cases[i][0], cases[i][1]);
}

static void what_has_no_value_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "expected a number at the end"},
        {"1 +", "expected a number at the end"},
        {"(1", "')' at the end"},
        {"1,000", "an operator at the start of: ,000"},
        {"2 3", "an operator"},
        {"1.2.3", "an operator"},
        {"0x10", "an operator"},
        {"2e", "an operator"},
        {"5!!", "an operator"},
        {"x + 1", "'x' is not one of pi, e, abs"},
        {"10% + 5", "percentage"},
        {"1/0", "undefined"},
        {"1/(1/0)", "undefined"},
        {"5 % 0", "undefined"},
        {"2^200 % 7", "too large"},
        {"0^-1", "undefined"},
        {"sqrt(-1)^0", "undefined"},
        {"1.5!", "undefined"},
        {"1e30!", "too large"},
        {"9^9^9", "too large"},
        {"1e99999999999999999999", "too large"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_refused(pt_span_of(cases[i][0]), cases[i][1]);
    assert_refused((pt_span){"1\0+1", 4}, "an operator");
}

static void depth_and_length_are_limited(void **state) {
    (void)state;
    char text[PT_MAX_EXPRESSION_BYTES + 1];
    for (const char *nesting = "(-"; *nesting; nesting++) {
        memset(text, *nesting, sizeof text);
        assert_refused((pt_span){text, PT_MAX_EXPRESSION_BYTES}, "nests more than 64");
    }
    assert_refused((pt_span){text, sizeof text}, "the limit is 4096");
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = "1+"[i % 2];
    text[PT_MAX_EXPRESSION_BYTES - 1] = '\0';
    assert_value(text, "2048");
}

static void identities_hold_for_seeded_numbers(void **state) {
    (void)state;
    pt_random random = {1};
    for (int i = 0; i < 300; i++) {
        int64_t a = (int32_t)pt_random_next(&random);
        int64_t b = (int32_t)pt_random_next(&random) | 1;
        char expression[200];
        char expected[32];
        snprintf(expression, sizeof expression,
                 "(%" PRId64 " / %" PRId64 " + 0.125) * %" PRId64 "^2 - %" PRId64 "^2 / 8", a, b,
                 (int64_t)llabs(b), (int64_t)llabs(b));
        snprintf(expected, sizeof expected, "%" PRId64, a * b);
        assert_value(expression, expected);
    }
}

static void seeded_nonsense_gives_a_value_or_a_reason(void **state) {
    (void)state;
    static const char *const words[] = {"9",     "99999999999999999999",
                                        ".",     "e",
                                        "0",     "^",
                                        "!",     "(",
                                        ")",     "-",
                                        "*",     "/",
                                        "%",     "sqrt(",
                                        "round("};
    pt_random random = {2};
    size_t values = 0;
    for (int i = 0; i < 5000; i++) {
        pt_buffer text = {0};
        pt_buffer result = {0};
        pt_error error = {0};
        for (int j = 0; j <= i % 7; j++)
            pt_buffer_add_text(&text, words[pt_random_next(&random) % PT_COUNT(words)]);
        bool calculated = pt_calculate(pt_buffer_span(&text), &result, &error);
        assert_true(calculated ? strpbrk(result.data, "0123456789") != NULL : *error.message);
        values += calculated;
        pt_buffer_free(&text);
        pt_buffer_free(&result);
    }
    assert_true(values > 200);
}

static void a_bad_call_is_answered_with_the_reason(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"calculate", "{\"expression\": \"6*7\"}", "42"},
        {"calculate", "{\"expression\": 42}", "error: 'expression' must be a string"},
        {"calculate", "{\"expression\": \"6*\"}", "error: expected a number at the end"},
        {"shell", "{}", "error: the only tools are calculate and get_date_time"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        json_t *call = json_pack("{s:s, s:{s:s, s:o}}", "id", "c1", "function", "name", cases[i][0],
                                 "arguments", json_loads(cases[i][1], 0, NULL));
        json_t *answer = pt_builtin_tool_answer(call);
        assert_string_equal(pt_json_text_at(answer, "content"), cases[i][2]);
        assert_string_equal(pt_json_text_at(answer, "tool_call_id"), "c1");
        json_decref(answer);
        json_decref(call);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_exact_where_they_can_be),
        cmocka_unit_test(what_has_no_value_is_refused),
        cmocka_unit_test(depth_and_length_are_limited),
        cmocka_unit_test(identities_hold_for_seeded_numbers),
        cmocka_unit_test(seeded_nonsense_gives_a_value_or_a_reason),
        cmocka_unit_test(a_bad_call_is_answered_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
