// What can follow `is`.
#include "text/template/builtins.h"

#define KIND(name) (1 << TPL_##name)

// The variant has a bit for each kind that passes.
static tpl_value has_kind(tpl_run *run, const tpl_call *call) {
    (void)run;
    return tpl_boolean(call->variant >> call->self.kind & 1);
}

static tpl_value is_iterable(tpl_run *run, const tpl_call *call) {
    (void)run;
    return tpl_boolean(tpl_is_iterable(call->self));
}

static tpl_value is_boolean(tpl_run *run, const tpl_call *call) {
    (void)run;
    return tpl_boolean(call->self.kind == TPL_BOOLEAN && call->self.integer == call->variant);
}

static tpl_value is_escaped(tpl_run *run, const tpl_call *call) {
    (void)run;
    return tpl_boolean(call->self.kind == TPL_STRING && call->self.safe);
}

static tpl_value has_remainder(tpl_run *run, const tpl_call *call) {
    tpl_value rest =
        tpl_calculate(run, TPL_MODULO, call->self, tpl_or(call->at[0], tpl_integer(2)));
    return tpl_boolean(tpl_equal(run, rest, tpl_integer(call->variant)));
}

static tpl_value compares(tpl_run *run, const tpl_call *call) {
    return tpl_boolean(tpl_compare(run, call->variant, call->self, call->at[0]));
}

// Whether two equal strings, numbers or lists are one object is up to Python's implementation.
static tpl_value is_same(tpl_run *run, const tpl_call *call) {
    tpl_value a = call->self;
    tpl_value b = call->at[0];
    if (a.kind != b.kind || !tpl_equal(run, a, b))
        return tpl_boolean(false);
    if (a.kind == TPL_DICT || a.kind == TPL_NAMESPACE)
        return tpl_boolean(a.table == b.table);
    if (a.kind != TPL_NONE && a.kind != TPL_BOOLEAN)
        tpl_fail(run, "sameas is not supported for %s", tpl_kind_name(a));
    return tpl_boolean(true);
}

static tpl_value has_case(tpl_run *run, const tpl_call *call) {
    tpl_value string = tpl_to_string(run, call->self);
    tpl_value method = tpl_method(run, string, pt_span_of(call->variant ? "isupper" : "islower"));
    return tpl_invoke(run, tpl_unbind(run, &method), string, call->arguments);
}

const tpl_builtin tpl_tests[] = {
    {"defined", has_kind, ~KIND(UNDEFINED), 0, {0}},
    {"undefined", has_kind, KIND(UNDEFINED), 0, {0}},
    {"none", has_kind, KIND(NONE), 0, {0}},
    {"boolean", has_kind, KIND(BOOLEAN), 0, {0}},
    {"integer", has_kind, KIND(INTEGER), 0, {0}},
    {"float", has_kind, KIND(FLOAT), 0, {0}},
    {"number", has_kind, KIND(BOOLEAN) | KIND(INTEGER) | KIND(FLOAT), 0, {0}},
    {"string", has_kind, KIND(STRING), 0, {0}},
    {"mapping", has_kind, KIND(DICT), 0, {0}},
    {"sequence",
     has_kind,
     KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(RANGE) | KIND(DICT),
     0,
     {0}},
    {"callable",
     has_kind,
     KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(FUNCTION) | KIND(METHOD),
     0,
     {0}},
    {"iterable", is_iterable, 0, 0, {0}},
    {"true", is_boolean, true, 0, {0}},
    {"false", is_boolean, false, 0, {0}},
    {"escaped", is_escaped, 0, 0, {0}},
    {"lower", has_case, false, 0, {0}},
    {"upper", has_case, true, 0, {0}},
    {"odd", has_remainder, 1, 0, {0}},
    {"even", has_remainder, 0, 0, {0}},
    {"divisibleby", has_remainder, 0, 1, {"num"}},
    {"sameas", is_same, 0, 1, {"other"}},
    {"in", compares, TPL_IN, 1, {"seq"}},
    {"==", compares, TPL_EQUAL, 1, {"b"}},
    {"eq", compares, TPL_EQUAL, 1, {"b"}},
    {"equalto", compares, TPL_EQUAL, 1, {"b"}},
    {"!=", compares, TPL_NOT_EQUAL, 1, {"b"}},
    {"ne", compares, TPL_NOT_EQUAL, 1, {"b"}},
    {"<", compares, TPL_LESS, 1, {"b"}},
    {"lt", compares, TPL_LESS, 1, {"b"}},
    {"lessthan", compares, TPL_LESS, 1, {"b"}},
    {"<=", compares, TPL_LESS_OR_EQUAL, 1, {"b"}},
    {"le", compares, TPL_LESS_OR_EQUAL, 1, {"b"}},
    {">", compares, TPL_GREATER, 1, {"b"}},
    {"gt", compares, TPL_GREATER, 1, {"b"}},
    {"greaterthan", compares, TPL_GREATER, 1, {"b"}},
    {">=", compares, TPL_GREATER_OR_EQUAL, 1, {"b"}},
    {"ge", compares, TPL_GREATER_OR_EQUAL, 1, {"b"}},
    {0},
};
