// The functions that every template can call.
#include "text/template/builtins.h"

static tpl_value range(tpl_run *run, const tpl_call *call) {
    int64_t first = tpl_need_integer(run, call->at[0]);
    bool has_start = call->at[1].kind != TPL_MISSING;
    return tpl_range_of(run,
                        (tpl_range){has_start ? first : 0, tpl_integer_or(run, call->at[1], first),
                                    tpl_integer_or(run, call->at[2], 1)});
}

static void put_pairs(tpl_run *run, tpl_table *table, tpl_value pairs) {
    if (pairs.kind == TPL_UNDEFINED)
        tpl_cannot(run, "use", pairs);
    pairs = tpl_iterate(run, pairs.kind == TPL_DICT ? tpl_view(run, pairs, TPL_ITEMS) : pairs);
    for (size_t i = 0; i < pairs.size; i++) {
        tpl_value pair = tpl_iterate(run, tpl_at(pairs, i));
        if (pair.size != 2)
            tpl_fail(run, "a dict is made of pairs, not of %u values", pair.size);
        tpl_put(run, table, tpl_at(pair, 0), tpl_at(pair, 1));
    }
}

static tpl_value make_table(tpl_run *run, const tpl_call *call) {
    tpl_value dict = tpl_dict(run, call->arguments.count);
    for (size_t i = 0; i < call->arguments.count; i++) {
        const tpl_entry *argument = &call->arguments.entries[i];
        if (argument->key.kind != TPL_MISSING)
            tpl_put(run, dict.table, argument->key, argument->value);
        else if (i == 0)
            put_pairs(run, dict.table, argument->value);
        else
            tpl_fail(run, "only the first argument of a dict or a namespace can go without a name");
    }
    return tpl_as_kind(dict, call->variant);
}

static tpl_value raise_exception(tpl_run *run, const tpl_call *call) {
    tpl_refuse(run, tpl_span(tpl_to_string(run, call->at[0])));
}

// Writes the directive that `format` starts with, if every C library agrees with Python on it.
static size_t write_directive(tpl_run *run, pt_span format, const struct tm *time) {
    size_t size = format.size > 2 && format.data[1] == '-' ? 3 : 2;
    char directive[4] = "";
    memcpy(directive, format.data, pt_min(size, format.size));
    if (!directive[size - 1] || !strchr("aAbBcCdDeFGhHIjmMnpRStTuUVwWxXyY%", directive[size - 1]))
        tpl_fail(run, "strftime_now does not support '%s'", directive);
    char text[64];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    tpl_write_bytes(run, (pt_span){text, strftime(text, sizeof text, directive, time)}, false);
#pragma GCC diagnostic pop
    return size;
}

static tpl_value strftime_now(tpl_run *run, const tpl_call *call) {
    tpl_value format = tpl_need(run, call->at[0], TPL_STRING);
    struct tm time;
    if (!localtime_r(&run->now, &time))
        tpl_fail(run, "the time is out of range");
    tpl_spend(run, 20 + 10 * (size_t)format.size);
    size_t written = tpl_written(run);
    while (format.size) {
        size_t size = 1;
        if (*tpl_span(format).data == '%')
            size = write_directive(run, tpl_span(format), &time);
        else
            tpl_write(run, tpl_part(format, 0, 1));
        format = tpl_part(format, size, format.size);
    }
    return tpl_take(run, written);
}

static tpl_value unsupported(tpl_run *run, const tpl_call *call) {
    tpl_fail(run, "the function '%s' is not supported", call->self.function->name);
}

const tpl_builtin tpl_globals[] = {
    {"range", range, 0, 1, {"start", "stop", "step"}},
    {"dict", make_table, TPL_DICT, TPL_ANY, {0}},
    {"namespace", make_table, TPL_NAMESPACE, TPL_ANY, {0}},
    {"raise_exception", raise_exception, 0, 1, {"message"}},
    {"strftime_now", strftime_now, 0, 1, {"format"}},
    {"cycler", unsupported, 0, TPL_ANY, {0}},
    {"joiner", unsupported, 0, TPL_ANY, {0}},
    {"lipsum", unsupported, 0, TPL_ANY, {0}},
    {0},
};
