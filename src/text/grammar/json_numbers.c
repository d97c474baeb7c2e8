#include "text/grammar/json_numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a bound must hold an int64_t");

enum { MAX_DIGITS = 19, PLACES = 18 };

#define ONE 1000000000000000000U // In units of the last place.
#define MAX_WITH_FRACTION 1e15

static uint64_t power_of_ten(unsigned exponent) {
    uint64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

typedef struct digit_writer {
    pt_grammar *grammar;
    uint64_t step;
    bool may_stop; // Zeros at the end may be left out, as in a fraction.
    // For each count of digits and remainder, the expression for any digits plus 1, or 0.
    pt_expression (*known)[MAX_DIGITS + 1];
} digit_writer;

static pt_expression digits(const digit_writer *write, unsigned count, uint64_t low, uint64_t high,
                            uint64_t remainder);

static pt_expression by_first_digit(const digit_writer *write, unsigned count, uint64_t low,
                                    uint64_t high, uint64_t remainder) {
    pt_grammar *grammar = write->grammar;
    uint64_t unit = power_of_ten(count - 1);
    pt_expression rests[10 + 1] = {PT_NOTHING};
    for (uint64_t digit = low / unit; digit <= high / unit; digit++) {
        uint64_t rest_low = digit == low / unit ? low % unit : 0;
        uint64_t rest_high = digit == high / unit ? high % unit : unit - 1;
        rests[digit] =
            digits(write, count - 1, rest_low, rest_high, (remainder * 10 + digit) % write->step);
        if (write->may_stop && rest_low == 0)
            rests[digit] = pt_optional(grammar, rests[digit]);
    }
    size_t start = grammar->list.count;
    for (uint32_t first = 0, last = 0; last < 10; last++)
        if (rests[last + 1] != rests[last]) {
            pt_expression digit = pt_range(grammar, '0' + first, '0' + last);
            pt_push(&grammar->list, pt_sequence(grammar, PT_WORDS(digit, rests[last])));
            first = last + 1;
        }
    return pt_choice_from(grammar, start);
}

// `count` digits from `low` to `high`, which make a multiple of the step when they follow digits
// that leave `remainder`.
static pt_expression digits(const digit_writer *write, unsigned count, uint64_t low, uint64_t high,
                            uint64_t remainder) {
    pt_grammar *grammar = write->grammar;
    if (count == 0)
        return remainder == 0 ? PT_EMPTY : PT_NOTHING;
    if (low > 0 || high < power_of_ten(count) - 1)
        return by_first_digit(write, count, low, high, remainder);
    if (write->step == 1)
        return pt_repeat(grammar, pt_range(grammar, '0', '9'), write->may_stop ? 1 : count, count);
    pt_expression *known = &write->known[remainder][count];
    if (!*known)
        *known = by_first_digit(write, count, low, high, remainder) + 1;
    return *known - 1;
}

static pt_expression naturals(const digit_writer *write, uint64_t low, uint64_t high) {
    pt_grammar *grammar = write->grammar;
    size_t start = grammar->list.count;
    for (unsigned count = 1; count <= MAX_DIGITS; count++) {
        uint64_t first = pt_max(low, count == 1 ? 0 : power_of_ten(count - 1));
        uint64_t last = pt_min(high, power_of_ten(count) - 1);
        if (first <= last)
            pt_push(&grammar->list, digits(write, count, first, last, 0));
    }
    return pt_choice_from(grammar, start);
}

static unsigned drop_zeros(uint64_t *step) {
    unsigned zeros = 0;
    for (; *step % 10 == 0; *step /= 10)
        zeros++;
    return zeros;
}

bool pt_json_step_is_supported(uint64_t step) {
    if (step == 0 || step > UINT32_MAX)
        return false;
    drop_zeros(&step);
    return step <= PT_MAX_STEP;
}

// A step's zeros are written as such, which keeps the remainders few.
static pt_expression multiples(digit_writer write, long double low, long double high) {
    pt_grammar *grammar = write.grammar;
    if (low > high)
        return PT_NOTHING;
    unsigned zeros = drop_zeros(&write.step);
    uint64_t unit = power_of_ten(zeros);
    uint64_t first = pt_divide_up((uint64_t)low, unit);
    pt_expression zero = pt_literal(grammar, "0");
    pt_expression others = naturals(&write, pt_max(first, 1), (uint64_t)high / unit);
    others = pt_sequence(grammar, PT_WORDS(others, pt_repeat(grammar, zero, zeros, zeros)));
    return pt_choice(grammar, PT_WORDS(first == 0 ? zero : PT_NOTHING, others));
}

static pt_expression either_sign(pt_grammar *grammar, pt_expression negative,
                                 pt_expression positive) {
    negative = pt_sequence(grammar, PT_WORDS(pt_literal(grammar, "-"), negative));
    return pt_choice(grammar, PT_WORDS(negative, positive));
}

pt_expression pt_json_integers(pt_grammar *grammar, pt_interval interval, uint64_t step) {
    pt_bound from = interval.low;
    pt_bound to = interval.high;
    long double low = fmaxl(from.excluded ? floorl(from.value) + 1 : ceill(from.value), INT64_MIN);
    long double high = fminl(to.excluded ? ceill(to.value) - 1 : floorl(to.value), INT64_MAX);
    pt_expression known[PT_MAX_STEP][MAX_DIGITS + 1] = {0};
    digit_writer write = {.grammar = grammar, .step = step, .known = known};
    pt_expression negative = multiples(write, fmaxl(-high, 1), -low);
    return either_sign(grammar, negative, multiples(write, fmaxl(low, 0), high));
}

typedef struct decimal {
    uint64_t whole;
    uint64_t fraction; // In units of the last place.
} decimal;

// The shortest decimal that is read as `edge`. If that needs too many places, the nearest one on
// the side of `inward`, which is 1 or -1.
static decimal decimal_of(double edge, int inward) {
    char text[48];
    int places = 0;
    do
        snprintf(text, sizeof text, "%.*f", ++places, edge);
    while (places < PLACES && strtod(text, NULL) != edge);
    char *point;
    decimal number = {.whole = strtoull(text, &point, 10)};
    number.fraction = strtoull(point + 1, NULL, 10) * power_of_ten(PLACES - (unsigned)places);
    if ((strtod(text, NULL) - edge) * inward < 0) // Only far below 1, so nothing carries.
        number.fraction += (uint64_t)inward;
    return number;
}

// The whole parts from `low` to `high`, each with the fractions between theirs.
static pt_expression with_fractions(pt_grammar *grammar, decimal low, decimal high) {
    if (low.fraction > high.fraction)
        return PT_NOTHING;
    digit_writer whole = {.grammar = grammar, .step = 1};
    digit_writer fraction = {.grammar = grammar, .step = 1, .may_stop = true};
    pt_expression before = naturals(&whole, low.whole, high.whole);
    pt_expression after = digits(&fraction, PLACES, low.fraction, high.fraction, 0);
    return pt_sequence(grammar, PT_WORDS(before, pt_literal(grammar, "."), after));
}

static pt_expression decimals(pt_grammar *grammar, double from, double to) {
    if (from > to)
        return PT_NOTHING;
    decimal low = decimal_of(fabs(from), 1);
    decimal high = decimal_of(fabs(to), -1);
    if (low.whole == high.whole)
        return with_fractions(grammar, low, high);
    pt_expression first = with_fractions(grammar, low, (decimal){low.whole, ONE - 1});
    pt_expression middle =
        with_fractions(grammar, (decimal){low.whole + 1, 0}, (decimal){high.whole - 1, ONE - 1});
    pt_expression last = with_fractions(grammar, (decimal){high.whole, 0}, high);
    return pt_choice(grammar, PT_WORDS(first, middle, last));
}

// The outermost double inside a bound.
static double edge_of(pt_bound bound, double inward) {
    return bound.excluded ? nextafter((double)bound.value, inward) : (double)bound.value;
}

static pt_expression any_number(pt_grammar *grammar) {
    pt_expression digit = pt_range(grammar, '0', '9');
    pt_expression sign = pt_optional(grammar, pt_ranges(grammar, PT_WORDS('+', '+', '-', '-')));
    pt_expression exponent =
        pt_sequence(grammar, PT_WORDS(pt_ranges(grammar, PT_WORDS('E', 'E', 'e', 'e')), sign,
                                      pt_repeat(grammar, digit, 1, 2)));
    pt_expression fraction = pt_sequence(
        grammar, PT_WORDS(pt_literal(grammar, "."), pt_repeat(grammar, digit, 1, PLACES + 2)));
    pt_expression whole = naturals(&(digit_writer){.grammar = grammar, .step = 1}, 0, INT64_MAX);
    pt_expression number = pt_sequence(
        grammar, PT_WORDS(whole, pt_optional(grammar, fraction), pt_optional(grammar, exponent)));
    return either_sign(grammar, number, number);
}

pt_expression pt_json_numbers(pt_grammar *grammar, pt_interval interval) {
    if (isinf(interval.low.value) && isinf(interval.high.value))
        return any_number(grammar);
    double low = fmax(edge_of(interval.low, INFINITY), -MAX_WITH_FRACTION);
    double high = fmin(edge_of(interval.high, -INFINITY), MAX_WITH_FRACTION);
    pt_expression negative = decimals(grammar, fmax(-high, DBL_TRUE_MIN), -low);
    pt_expression fractions = either_sign(grammar, negative, decimals(grammar, fmax(low, 0), high));
    return pt_choice(grammar, PT_WORDS(pt_json_integers(grammar, interval, 1), fractions));
}
