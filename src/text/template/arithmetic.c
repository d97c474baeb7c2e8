#include <math.h>

#include "text/template/value.h"

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent > 0; exponent /= 2)
        if ((exponent % 2 && __builtin_mul_overflow(*result, base, result)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return true;
    return false;
}

// Python rounds a quotient down, so a remainder has the divisor's sign.
static bool overflows(tpl_operator operation, int64_t a, int64_t b, int64_t *result) {
    switch (operation) {
    case TPL_ADD:
        return __builtin_add_overflow(a, b, result);
    case TPL_SUBTRACT:
        return __builtin_sub_overflow(a, b, result);
    case TPL_MULTIPLY:
        return __builtin_mul_overflow(a, b, result);
    case TPL_POWER:
        return power_overflows(a, b, result);
    default:
        if (a == INT64_MIN && b == -1)
            return true;
        bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
        *result = operation == TPL_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
        return false;
    }
}

static double divide_floats(tpl_run *run, tpl_operator operation, double a, double b) {
    tpl_spend(run, 200); // fmod is slow when the two are far apart.
    double rest = fmod(a, b);
    bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    if (operation == TPL_MODULO)
        return rest == 0 ? copysign(0, b) : rest + (rounded_up ? b : 0);
    double quotient = (a - rest) / b - rounded_up;
    return quotient == 0 ? copysign(0, a / b)
                         : floor(quotient) + (quotient - floor(quotient) > 0.5);
}

static double calculate_floats(tpl_run *run, tpl_operator operation, double a, double b) {
    switch (operation) {
    case TPL_ADD:
        return a + b;
    case TPL_SUBTRACT:
        return a - b;
    case TPL_MULTIPLY:
        return a * b;
    case TPL_DIVIDE:
        return a / b;
    case TPL_POWER:
        if (!isfinite(pow(a, b)))
            tpl_fail(run, "%g ** %g is not a finite float", a, b);
        return pow(a, b);
    default:
        return divide_floats(run, operation, a, b);
    }
}

static tpl_value calculate_numbers(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b) {
    if (operation >= TPL_DIVIDE && operation <= TPL_MODULO && !tpl_truth(b))
        tpl_fail(run, "division by zero");
    bool whole = tpl_is_whole(a) && tpl_is_whole(b);
    if (whole && operation == TPL_DIVIDE && fmax(fabs(tpl_real(a)), fabs(tpl_real(b))) >= 0x1p53)
        tpl_fail(run, "dividing integers beyond 53 bits is not supported");
    if (operation == TPL_POWER)
        tpl_spend(run, 10);
    if (!whole || operation == TPL_DIVIDE || (operation == TPL_POWER && b.integer < 0))
        return tpl_float(calculate_floats(run, operation, tpl_real(a), tpl_real(b)));
    int64_t result;
    if (overflows(operation, a.integer, b.integer, &result))
        tpl_fail(run, "integers beyond 64 bits are not supported");
    return tpl_integer(result);
}

static bool is_joinable(tpl_value value) {
    return value.kind == TPL_STRING || tpl_is_array(value);
}

static tpl_value join_as(tpl_run *run, tpl_value a, tpl_value b, bool safe) {
    tpl_value joined = tpl_join(run, a, b);
    joined.safe = safe;
    return joined;
}

static tpl_value repeat(tpl_run *run, tpl_value value, int64_t times) {
    tpl_value repeated = tpl_part(value, 0, 0);
    for (int64_t i = 0; value.size && i < times; i++) {
        tpl_spend(run, 2);
        repeated = join_as(run, repeated, value, value.safe);
    }
    return repeated;
}

tpl_value tpl_calculate(tpl_run *run, tpl_operator operation, tpl_value a, tpl_value b) {
    if (operation == TPL_CONCATENATE)
        return join_as(run, tpl_to_string(run, a), tpl_to_string(run, b), false);
    if (tpl_is_number(a) && tpl_is_number(b))
        return calculate_numbers(run, operation, a, b);
    if (operation == TPL_ADD && is_joinable(a) && a.kind == b.kind)
        return a.safe || b.safe
                   ? join_as(run, tpl_escape_html(run, a), tpl_escape_html(run, b), true)
                   : tpl_join(run, a, b);
    if (operation == TPL_MULTIPLY && is_joinable(a) && tpl_is_whole(b))
        return repeat(run, a, b.integer);
    if (operation == TPL_MULTIPLY && is_joinable(b) && tpl_is_whole(a))
        return repeat(run, b, a.integer);
    if (operation == TPL_MODULO && a.kind == TPL_STRING)
        return tpl_format_percent(run, a, b);
    tpl_cannot_apply(run, operation, a, b);
}
