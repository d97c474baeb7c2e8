#include "chat/builtin/calculator.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "chat/builtin/fraction.h"

typedef struct parser {
    const char *at;
    size_t depth;
    pt_error *error;
} parser;

static const struct function {
    const char *name;
    pt_fraction (*exact)(pt_fraction x);
    double (*about)(double x);
} functions[] = {
    {"abs", pt_fraction_abs, NULL},
    {"ceil", pt_fraction_ceil, NULL},
    {"factorial", pt_fraction_factorial, NULL},
    {"floor", pt_fraction_floor, NULL},
    {"round", pt_fraction_round, NULL},
    {"sqrt", pt_fraction_sqrt, NULL},
    {"exp", NULL, exp},
    {"ln", NULL, log},
    {"log10", NULL, log10},
    {"log2", NULL, log2},
    {"sin", NULL, sin},
    {"cos", NULL, cos},
    {"tan", NULL, tan},
};

static bool take(parser *state, const char *symbol) {
    state->at += strspn(state->at, " \t\r\n");
    bool found = strncmp(state->at, symbol, strlen(symbol)) == 0;
    state->at += found ? strlen(symbol) : 0;
    return found;
}

static bool take_minus(parser *state) {
    return take(state, "-") || take(state, "\u2212");
}

static bool expected(const parser *state, const char *what) {
    return PT_REFUSE(state->error, PT_CAUSE_REQUEST, "expected %s at %s%s", what,
                     *state->at ? "the start of: " : "the end", state->at);
}

// Each step is checked, since a later one could turn infinity back into a number.
static bool check(const parser *state, pt_fraction x) {
    return isfinite(x.value) ||
           PT_REFUSE(state->error, PT_CAUSE_REQUEST,
                     "the value is undefined, as after a division by zero, or too large");
}

static pt_fraction read_number(parser *state) {
    const char *start = state->at;
    pt_fraction ten = pt_fraction_whole(10);
    pt_fraction digits = pt_fraction_whole(0);
    pt_wide exponent = 0;
    bool in_decimals = false;
    for (; isdigit((unsigned char)*state->at) || (*state->at == '.' && !in_decimals); state->at++) {
        if (*state->at == '.') {
            in_decimals = true;
            continue;
        }
        digits =
            pt_fraction_add(pt_fraction_multiply(digits, ten), pt_fraction_whole(*state->at - '0'));
        exponent -= in_decimals;
    }
    char *end;
    double about = strtod(start, &end);
    if (tolower((unsigned char)*state->at) == 'e' && end > state->at) {
        exponent += strtoll(state->at + 1, NULL, 10);
        state->at = end;
    }
    pt_fraction number =
        pt_fraction_multiply(digits, pt_fraction_power(ten, pt_fraction_whole(exponent)));
    return number.denominator ? number : pt_fraction_about(about);
}

static bool read_sum(parser *state, pt_fraction *x);

static bool read_group(parser *state, pt_fraction *x) {
    return (take(state, "(") || expected(state, "'('")) && read_sum(state, x) &&
           (take(state, ")") || expected(state, "an operator or ')'"));
}

static bool read_named(parser *state, pt_fraction *x) {
    pt_span name = {state->at, 0};
    while (isalnum((unsigned char)name.data[name.size]))
        name.size++;
    state->at += name.size;
    if (pt_span_is_any_case(name, "pi") || pt_span_is_any_case(name, "e")) {
        *x = pt_fraction_about(name.size == 2 ? M_PI : M_E);
        return true;
    }
    for (const struct function *f = functions; f < functions + PT_COUNT(functions); f++) {
        if (!pt_span_is_any_case(name, f->name))
            continue;
        if (!read_group(state, x))
            return false;
        *x = f->exact ? f->exact(*x) : pt_fraction_about(f->about(x->value));
        return true;
    }
    pt_buffer known = {0};
    for (size_t i = 0; i < PT_COUNT(functions); i++)
        pt_buffer_print(&known, ", %s", functions[i].name);
    (void)PT_REFUSE(state->error, PT_CAUSE_REQUEST, "'%.*s' is not one of pi, e%s",
                    PT_SPAN_ARGUMENTS(name), pt_buffer_span(&known).data);
    pt_buffer_free(&known);
    return false;
}

static bool read_operand(parser *state, pt_fraction *x) {
    if (isdigit((unsigned char)state->at[*state->at == '.'])) {
        *x = read_number(state);
        return true;
    }
    if (isalpha((unsigned char)*state->at))
        return read_named(state, x);
    return *state->at == '(' ? read_group(state, x) : expected(state, "a number");
}

static bool read_signed(parser *state, pt_fraction *x);

static bool read_power(parser *state, pt_fraction *x) {
    if (!read_operand(state, x) || !check(state, *x))
        return false;
    if (take(state, "!"))
        *x = pt_fraction_factorial(*x);
    if (!take(state, "^") && !take(state, "**"))
        return check(state, *x);
    pt_fraction exponent;
    if (!check(state, *x) || !read_signed(state, &exponent))
        return false;
    *x = pt_fraction_power(*x, exponent);
    return check(state, *x);
}

// All recursion passes through here.
static bool read_signed(parser *state, pt_fraction *x) {
    if (state->depth == PT_MAX_EXPRESSION_DEPTH)
        return PT_REFUSE(state->error, PT_CAUSE_REQUEST, "the expression nests more than %d deep",
                         PT_MAX_EXPRESSION_DEPTH);
    state->depth++;
    bool negative = take_minus(state);
    bool read = negative || take(state, "+") ? read_signed(state, x) : read_power(state, x);
    if (read && negative)
        *x = pt_fraction_negate(*x);
    state->depth--;
    return read;
}

typedef pt_fraction operation(pt_fraction a, pt_fraction b);

static operation *take_product_operator(parser *state) {
    if (take(state, "*") || take(state, "\u00D7"))
        return pt_fraction_multiply;
    if (take(state, "/") || take(state, "\u00F7"))
        return pt_fraction_divide;
    return take(state, "%") ? pt_fraction_remainder : NULL;
}

static bool read_product(parser *state, pt_fraction *x) {
    if (!read_signed(state, x))
        return false;
    for (operation *apply; (apply = take_product_operator(state));) {
        // Whoever writes "10% + 5" does not mean a remainder.
        if (apply == pt_fraction_remainder && (take_minus(state) || take(state, "+")))
            return PT_REFUSE(state->error, PT_CAUSE_REQUEST,
                             "%% gives a remainder; for a percentage, divide by 100");
        pt_fraction right;
        if (!read_signed(state, &right))
            return false;
        *x = apply(*x, right);
    }
    return check(state, *x);
}

static bool read_sum(parser *state, pt_fraction *x) {
    if (!read_product(state, x))
        return false;
    for (bool minus; (minus = take_minus(state)) || take(state, "+");) {
        pt_fraction right;
        if (!read_product(state, &right))
            return false;
        *x = minus ? pt_fraction_subtract(*x, right) : pt_fraction_add(*x, right);
    }
    return check(state, *x);
}

bool pt_calculate(pt_span expression, pt_buffer *result, pt_error *error) {
    char text[PT_MAX_EXPRESSION_BYTES + 1] = "";
    if (expression.size >= sizeof text)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the expression has %zu bytes; the limit is %d",
                         expression.size, PT_MAX_EXPRESSION_BYTES);
    memcpy(text, expression.data, expression.size);
    parser state = {.at = text, .error = error};
    pt_fraction x;
    if (!read_sum(&state, &x))
        return false;
    if (state.at != text + expression.size)
        return expected(&state, "an operator");
    pt_fraction_print(x, result);
    return pt_buffer_check(result, error);
}
