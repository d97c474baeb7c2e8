// Numbers that stay exact for as long as they can.
#pragma once

#include "base/buffer.h"

__extension__ typedef __int128 pt_wide;

typedef struct pt_fraction {
    double value;        // Not finite after an operation that has no result.
    pt_wide numerator;   // These two are in lowest terms,
    pt_wide denominator; // and this is 0 once the number is no longer exact.
} pt_fraction;

pt_fraction pt_fraction_whole(pt_wide whole);

static inline pt_fraction pt_fraction_about(double value) {
    return (pt_fraction){.value = value};
}

pt_fraction pt_fraction_add(pt_fraction a, pt_fraction b);
pt_fraction pt_fraction_subtract(pt_fraction a, pt_fraction b);
pt_fraction pt_fraction_multiply(pt_fraction a, pt_fraction b);
pt_fraction pt_fraction_divide(pt_fraction a, pt_fraction b);
pt_fraction pt_fraction_remainder(pt_fraction a, pt_fraction b); // With the sign of `b`.
pt_fraction pt_fraction_power(pt_fraction base, pt_fraction exponent);

pt_fraction pt_fraction_negate(pt_fraction x);
pt_fraction pt_fraction_abs(pt_fraction x);
pt_fraction pt_fraction_floor(pt_fraction x);
pt_fraction pt_fraction_ceil(pt_fraction x);
pt_fraction pt_fraction_round(pt_fraction x); // Halves go away from zero.
pt_fraction pt_fraction_sqrt(pt_fraction x);
pt_fraction pt_fraction_factorial(pt_fraction x);

void pt_fraction_print(pt_fraction x, pt_buffer *text);
