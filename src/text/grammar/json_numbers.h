// Expressions for the JSON numbers in a range. Their digits are bounded, so that a model cannot
// loop on them, and so that an integer fits 64 bits and any other number a double.
#pragma once

#include "text/grammar/expression.h"

enum { PT_MAX_STEP = 128 };

// A long double holds both a double and an int64_t exactly.
typedef struct pt_bound {
    long double value; // Infinite when there is none.
    bool excluded;
} pt_bound;

typedef struct pt_interval {
    pt_bound low, high;
} pt_interval;

// It is if it has 32 bits, and is from 1 to PT_MAX_STEP without the zeros at its end.
bool pt_json_step_is_supported(uint64_t step);

// Exactly the multiples of `step`.
pt_expression pt_json_integers(pt_grammar *grammar, pt_interval interval, uint64_t step);

// Those integers and decimal fractions. Only an unbounded number may have an exponent.
pt_expression pt_json_numbers(pt_grammar *grammar, pt_interval interval);
