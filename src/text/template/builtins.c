#include "text/template/builtins.h"

const tpl_builtin *tpl_find_builtin(const tpl_builtin *table, pt_span name) {
    for (; name.size && table->name; table++)
        if (*table->name == *name.data && pt_span_is(name, table->name))
            return table;
    return NULL;
}

const tpl_builtin *tpl_find_filter(pt_span name) {
    const tpl_builtin *filter = tpl_find_builtin(tpl_value_filters, name);
    return filter ? filter : tpl_find_builtin(tpl_list_filters, name);
}

const tpl_builtin *tpl_find_test(pt_span name) {
    return tpl_find_builtin(tpl_tests, name);
}

const tpl_builtin *tpl_need_builtin(tpl_run *run, const tpl_builtin *found, bool is_test,
                                    pt_span name) {
    if (!found)
        tpl_fail(run, "the %s '%.*s' is not supported", is_test ? "test" : "filter",
                 PT_SPAN_ARGUMENTS(name));
    return found;
}

static size_t position_of(const tpl_builtin *builtin, tpl_value name) {
    size_t at = 0;
    while (at < TPL_MAX_PARAMETERS && builtin->parameters[at] &&
           !pt_span_is(tpl_span(name), builtin->parameters[at]))
        at++;
    return at;
}

static void bind(tpl_run *run, const tpl_builtin *builtin, tpl_call *call) {
    for (size_t i = 0; i < call->arguments.count; i++) {
        const tpl_entry *argument = &call->arguments.entries[i];
        bool named = argument->key.kind != TPL_MISSING;
        size_t at = named ? position_of(builtin, argument->key) : i;
        if (at < TPL_MAX_PARAMETERS && builtin->parameters[at] && call->at[at].kind == TPL_MISSING)
            call->at[at] = argument->value;
        else if (named)
            tpl_fail(run, "%s cannot take the argument '%.*s'", builtin->name,
                     PT_SPAN_ARGUMENTS(tpl_span(argument->key)));
        else
            tpl_fail(run, "%s cannot take %zu arguments", builtin->name, i + 1);
    }
    for (int i = 0; i < builtin->required; i++)
        if (call->at[i].kind == TPL_MISSING)
            tpl_fail(run, "%s needs the argument '%s'", builtin->name, builtin->parameters[i]);
}

tpl_value tpl_invoke(tpl_run *run, const tpl_builtin *builtin, tpl_value self,
                     tpl_arguments arguments) {
    tpl_call call = {.self = self, .arguments = arguments, .variant = builtin->variant};
    tpl_spend(run, 2 + arguments.count);
    if (builtin->required != TPL_ANY)
        bind(run, builtin, &call);
    tpl_descend(run);
    tpl_value result = builtin->function(run, &call);
    tpl_ascend(run);
    return result;
}

tpl_value tpl_positional(tpl_run *run, tpl_arguments arguments) {
    tpl_value tuple = tpl_list(run, arguments.count);
    tuple.size = 0;
    for (size_t i = 0; i < arguments.count; i++)
        if (arguments.entries[i].key.kind == TPL_MISSING)
            tpl_items(tuple)[tuple.size++] = arguments.entries[i].value;
    return tpl_as_kind(tuple, TPL_TUPLE);
}

tpl_value tpl_named(tpl_run *run, tpl_arguments arguments) {
    tpl_value dict = tpl_dict(run, 0);
    for (size_t i = 0; i < arguments.count; i++)
        if (arguments.entries[i].key.kind != TPL_MISSING)
            tpl_put(run, dict.table, arguments.entries[i].key, arguments.entries[i].value);
    return dict;
}

int64_t tpl_integer_or(tpl_run *run, tpl_value argument, int64_t fallback) {
    return argument.kind == TPL_MISSING ? fallback : tpl_need_integer(run, argument);
}

tpl_value tpl_indentation(tpl_run *run, tpl_value width) {
    if (width.kind == TPL_STRING)
        return width;
    return tpl_calculate(run, TPL_MULTIPLY, tpl_string(run, pt_span_of(" "), false), width);
}
