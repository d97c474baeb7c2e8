#include "chat/builtin/fraction.h"

#include <math.h>

// Below it, a number can be negated, added to another, or multiplied by ten.
#define LIMIT ((pt_wide)1 << 123)

static pt_wide magnitude(pt_wide x) {
    return x < 0 ? -x : x;
}

// `b` is positive.
static pt_wide common_divisor(pt_wide a, pt_wide b) {
    pt_wide rest = magnitude(a) % b;
    return rest ? common_divisor(b, rest) : b;
}

// LIMIT for one that is too large.
static pt_wide product(pt_wide a, pt_wide b) {
    return a && magnitude(b) > LIMIT / magnitude(a) ? LIMIT : a * b;
}

static pt_fraction ratio_or(pt_wide numerator, pt_wide denominator, double about) {
    if (magnitude(numerator) >= LIMIT || denominator <= 0 || denominator >= LIMIT)
        return pt_fraction_about(about);
    pt_wide common = common_divisor(numerator, denominator);
    return (pt_fraction){(double)numerator / (double)denominator, numerator / common,
                         denominator / common};
}

pt_fraction pt_fraction_whole(pt_wide whole) {
    return ratio_or(whole, 1, (double)whole);
}

pt_fraction pt_fraction_negate(pt_fraction x) {
    return (pt_fraction){-x.value, -x.numerator, x.denominator};
}

pt_fraction pt_fraction_abs(pt_fraction x) {
    return x.value < 0 ? pt_fraction_negate(x) : x;
}

pt_fraction pt_fraction_add(pt_fraction a, pt_fraction b) {
    double about = a.value + b.value;
    if (!a.denominator || !b.denominator)
        return pt_fraction_about(about);
    pt_wide common = common_divisor(a.denominator, b.denominator);
    pt_wide left = product(a.numerator, b.denominator / common);
    pt_wide right = product(b.numerator, a.denominator / common);
    if (left == LIMIT || right == LIMIT)
        return pt_fraction_about(about);
    return ratio_or(left + right, product(a.denominator, b.denominator / common), about);
}

pt_fraction pt_fraction_subtract(pt_fraction a, pt_fraction b) {
    return pt_fraction_add(a, pt_fraction_negate(b));
}

pt_fraction pt_fraction_multiply(pt_fraction a, pt_fraction b) {
    if (!a.denominator || !b.denominator)
        return pt_fraction_about(a.value * b.value);
    pt_wide first = common_divisor(a.numerator, b.denominator);
    pt_wide second = common_divisor(b.numerator, a.denominator);
    return ratio_or(product(a.numerator / first, b.numerator / second),
                    product(a.denominator / second, b.denominator / first), a.value * b.value);
}

pt_fraction pt_fraction_divide(pt_fraction a, pt_fraction b) {
    if (!b.numerator)
        return pt_fraction_about(b.value == 0 ? NAN : a.value / b.value);
    pt_fraction inverse = {1 / b.value, b.numerator < 0 ? -b.denominator : b.denominator,
                           magnitude(b.numerator)};
    return pt_fraction_multiply(a, inverse);
}

pt_fraction pt_fraction_floor(pt_fraction x) {
    if (!x.denominator)
        return pt_fraction_about(floor(x.value));
    return pt_fraction_whole(x.numerator / x.denominator - (x.numerator % x.denominator < 0));
}

pt_fraction pt_fraction_ceil(pt_fraction x) {
    return pt_fraction_negate(pt_fraction_floor(pt_fraction_negate(x)));
}

pt_fraction pt_fraction_round(pt_fraction x) {
    pt_fraction half = {0.5, 1, 2};
    return x.value < 0 ? pt_fraction_ceil(pt_fraction_subtract(x, half))
                       : pt_fraction_floor(pt_fraction_add(x, half));
}

pt_fraction pt_fraction_remainder(pt_fraction a, pt_fraction b) {
    pt_fraction times = pt_fraction_floor(pt_fraction_divide(a, b));
    // A rounded quotient this large leaves no digit of the remainder right.
    if (!times.denominator && fabs(times.value) > 1e6)
        return pt_fraction_about(NAN);
    return pt_fraction_subtract(a, pt_fraction_multiply(times, b));
}

pt_fraction pt_fraction_power(pt_fraction base, pt_fraction exponent) {
    pt_fraction about = pt_fraction_about(pow(base.value, exponent.value));
    if (exponent.denominator != 1)
        return about;
    pt_fraction one = pt_fraction_whole(1);
    pt_fraction power = one;
    for (pt_wide bits = magnitude(exponent.numerator); bits; bits /= 2) {
        if (bits % 2)
            power = pt_fraction_multiply(power, base);
        base = pt_fraction_multiply(base, base);
    }
    if (!power.denominator)
        return about;
    return exponent.numerator < 0 ? pt_fraction_divide(one, power) : power;
}

pt_fraction pt_fraction_sqrt(pt_fraction x) {
    double about = sqrt(x.value);
    if (!x.denominator || x.numerator < 0)
        return pt_fraction_about(about);
    pt_wide top = llround(sqrt((double)x.numerator));
    pt_wide bottom = llround(sqrt((double)x.denominator));
    return top * top == x.numerator && bottom * bottom == x.denominator
               ? ratio_or(top, bottom, about)
               : pt_fraction_about(about);
}

pt_fraction pt_fraction_factorial(pt_fraction x) {
    if (x.denominator != 1 || x.numerator < 0)
        return pt_fraction_about(NAN);
    pt_fraction factorial = pt_fraction_whole(1);
    for (pt_wide i = 2; i <= x.numerator && isfinite(factorial.value); i++)
        factorial = pt_fraction_multiply(factorial, pt_fraction_whole(i));
    return factorial;
}

static bool decimals_end(pt_wide denominator) {
    for (pt_wide common; (common = common_divisor(denominator, 10)) > 1;)
        denominator /= common;
    return denominator == 1;
}

static void print_whole(pt_wide whole, pt_buffer *text) {
    if (whole >= 10)
        print_whole(whole / 10, text);
    pt_buffer_print(text, "%d", (int)(whole % 10));
}

void pt_fraction_print(pt_fraction x, pt_buffer *text) {
    if (!x.denominator || !decimals_end(x.denominator)) {
        pt_buffer_print(text, "about %.12g", x.value);
        return;
    }
    pt_buffer_add_text(text, x.numerator < 0 ? "-" : "");
    print_whole(magnitude(x.numerator) / x.denominator, text);
    pt_wide rest = magnitude(x.numerator) % x.denominator;
    pt_buffer_add_text(text, rest ? "." : "");
    for (; rest; rest = rest * 10 % x.denominator)
        print_whole(rest * 10 / x.denominator, text);
}
