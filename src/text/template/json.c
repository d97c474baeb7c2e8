// Values from Jansson's, and the tojson filter, which is Python's json.dumps.
#include <math.h>
#include <stdio.h>

#include "text/template/builtins.h"

static bool is_known_role(const char *key, const json_t *value) {
    pt_span role = pt_json_span(value);
    return strcmp(key, "role") == 0 && (pt_span_is(role, "system") || pt_span_is(role, "user") ||
                                        pt_span_is(role, "assistant") || pt_span_is(role, "tool"));
}

static tpl_value from_object(tpl_run *run, json_t *object, bool plain) {
    tpl_value dict = tpl_dict(run, json_object_size(object));
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        pt_span key = {json_object_iter_key(at), json_object_iter_key_len(at)};
        const json_t *value = json_object_iter_value(at);
        tpl_entry *entry = &dict.table->entries[dict.table->count++];
        entry->key = tpl_string(run, key, plain);
        entry->value = tpl_from_json(run, value, plain && !is_known_role(key.data, value));
    }
    return dict;
}

tpl_value tpl_from_json(tpl_run *run, const json_t *json, bool plain) {
    tpl_descend(run);
    tpl_value value = TPL_NONE_VALUE;
    if (json_is_object(json)) {
        value = from_object(run, (json_t *)json, plain);
    } else if (json_is_array(json)) {
        value = tpl_list(run, json_array_size(json));
        for (size_t i = 0; i < value.size; i++)
            tpl_items(value)[i] = tpl_from_json(run, json_array_get(json, i), plain);
    } else if (json_is_string(json)) {
        value = tpl_string(run, pt_json_span(json), plain);
    } else if (json_is_integer(json)) {
        value = tpl_integer(json_integer_value(json));
    } else if (json_is_real(json)) {
        value = tpl_float(json_real_value(json));
    } else if (json_is_boolean(json)) {
        value = tpl_boolean(json_is_true(json));
    }
    tpl_ascend(run);
    return value;
}

typedef struct json_style {
    tpl_escaper *escape;
    tpl_value indent; // A string, or missing for one line.
    tpl_value comma, colon;
    bool sorts;
} json_style;

static void escape_controls(tpl_run *run, uint32_t code, char replacement[TPL_ESCAPE_BYTES]) {
    (void)run;
    static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    if (code < sizeof letters && letters[code])
        memcpy(replacement, (char[]){'\\', letters[code], '\0'}, 3);
    else if (code < ' ')
        snprintf(replacement, TPL_ESCAPE_BYTES, "\\u%04x", code);
}

static void escape_to_ascii(tpl_run *run, uint32_t code, char replacement[TPL_ESCAPE_BYTES]) {
    if (code > 0xffff)
        snprintf(replacement, TPL_ESCAPE_BYTES, "\\u%04x\\u%04x",
                 0xd800 + ((code - 0x10000) >> 10 & 0x3ff), 0xdc00 + (code & 0x3ff));
    else if (code > '~')
        snprintf(replacement, TPL_ESCAPE_BYTES, "\\u%04x", code);
    else
        escape_controls(run, code, replacement);
}

static void write_scalar(tpl_run *run, const json_style *style, tpl_value value, bool quoted) {
    tpl_write_markup(run, quoted ? "\"" : "");
    if (value.kind == TPL_STRING)
        tpl_write_escaped(run, value, style->escape);
    else if (value.kind == TPL_NONE)
        tpl_write_markup(run, "null");
    else if (value.kind == TPL_BOOLEAN)
        tpl_write_markup(run, value.integer ? "true" : "false");
    else if (value.kind == TPL_FLOAT && !isfinite(value.real))
        tpl_write_markup(run, isnan(value.real) ? "NaN"
                              : value.real < 0  ? "-Infinity"
                                                : "Infinity");
    else if (tpl_is_number(value))
        tpl_write(run, value);
    else
        tpl_cannot(run, "make JSON of", value);
    tpl_write_markup(run, quoted ? "\"" : "");
}

static void start_line(tpl_run *run, const json_style *style, int level) {
    if (style->indent.kind == TPL_MISSING)
        return;
    tpl_write_markup(run, "\n");
    for (int i = 0; i < level; i++)
        tpl_write(run, style->indent);
}

static const tpl_entry *entries_of(tpl_run *run, const json_style *style, const tpl_table *table) {
    if (!style->sorts)
        return table->entries;
    size_t size = table->count * sizeof *table->entries;
    tpl_entry *sorted = memcpy(tpl_allocate(run, size), table->entries, size);
    tpl_sort(run, sorted, table->count, false);
    return sorted;
}

static void write_json(tpl_run *run, const json_style *style, const tpl_value *value, int level) {
    if (value->kind != TPL_DICT && !tpl_is_array(*value)) {
        write_scalar(run, style, *value, value->kind == TPL_STRING);
        return;
    }
    tpl_descend(run);
    const tpl_entry *entries =
        value->kind == TPL_DICT ? entries_of(run, style, value->table) : NULL;
    size_t count = tpl_length(run, *value);
    tpl_write_markup(run, entries ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (i)
            tpl_write(run, style->comma);
        start_line(run, style, level + 1);
        if (entries) {
            write_scalar(run, style, entries[i].key, true);
            tpl_write(run, style->colon);
        }
        write_json(run, style, entries ? &entries[i].value : &tpl_items(*value)[i], level + 1);
    }
    if (count)
        start_line(run, style, level);
    tpl_write_markup(run, entries ? "}" : "]");
    tpl_ascend(run);
}

tpl_value tpl_to_json(tpl_run *run, const tpl_call *call) {
    json_style style = {.escape = tpl_truth(call->at[0]) ? escape_to_ascii : escape_controls,
                        .sorts = tpl_truth(call->at[3])};
    bool indents = tpl_is_given(call->at[1]);
    if (indents)
        style.indent = tpl_indentation(run, call->at[1]);
    if (tpl_is_given(call->at[2])) {
        tpl_value separators = tpl_iterate(run, call->at[2]);
        if (separators.size != 2)
            tpl_fail(run, "tojson takes 2 separators, not %u", separators.size);
        style.comma = tpl_need(run, tpl_at(separators, 0), TPL_STRING);
        style.colon = tpl_need(run, tpl_at(separators, 1), TPL_STRING);
    } else {
        style.comma = tpl_string(run, pt_span_of(indents ? "," : ", "), false);
        style.colon = tpl_string(run, pt_span_of(": "), false);
    }
    size_t written = tpl_written(run);
    write_json(run, &style, &call->self, 0);
    return tpl_take(run, written);
}
