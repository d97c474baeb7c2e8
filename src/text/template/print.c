// Values as Python prints them.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/template/unicode.h"

enum { MAX_DIGITS = 17 };

// The fewest digits that read back as `real`, which is not negative, as "d.ddde+xx".
static void shortest_digits(tpl_run *run, double real, char *text, size_t size) {
    for (int decimals = 0; decimals < MAX_DIGITS; decimals++) {
        tpl_spend(run, 100);
        snprintf(text, size, "%#.*e", decimals, real);
        if (strtod(text, NULL) == real)
            return;
        // Floats are twice as far apart above a power of two, so the next number up may do.
        if (decimals == MAX_DIGITS - 2 && text[decimals + 1]++ < '9' && strtod(text, NULL) == real)
            return;
    }
}

static void write_float(tpl_run *run, double real) {
    if (signbit(real) && !isnan(real))
        tpl_write_markup(run, "-");
    if (!isfinite(real)) {
        tpl_write_markup(run, isnan(real) ? "nan" : "inf");
        return;
    }
    char text[32];
    shortest_digits(run, fabs(real), text, sizeof text);
    const char *rest = text + 2;
    int count = (int)strcspn(rest, "e");
    int exponent = (int)strtol(rest + count + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        tpl_write_format(run, false, "%c%s", text[0], count ? text + 1 : rest);
    else if (exponent < 0)
        tpl_write_format(run, false, "0.%.*s%c%.*s", -exponent - 1, "000", text[0], count, rest);
    else if (exponent < count)
        tpl_write_format(run, false, "%c%.*s.%.*s", text[0], exponent, rest, count - exponent,
                         rest + exponent);
    else
        tpl_write_format(run, false, "%c%.*s%.*s.0", text[0], count, rest, exponent - count,
                         "000000000000000");
}

void tpl_write_escaped(tpl_run *run, tpl_value string, tpl_escaper *escape) {
    pt_span text = tpl_span(string);
    tpl_spend(run, text.size / 2);
    size_t done = 0;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        char replacement[TPL_ESCAPE_BYTES] = "";
        escape(run, tpl_next_character(text, &end), replacement);
        if (*replacement) {
            tpl_spend(run, 4);
            tpl_write(run, tpl_part(string, done, start));
            tpl_write_bytes(run, pt_span_of(replacement), tpl_marks(string)[start]);
            done = end;
        }
    }
    tpl_write(run, tpl_part(string, done, text.size));
}

static void escape_repr(tpl_run *run, uint32_t code, char replacement[TPL_ESCAPE_BYTES]) {
    if (code == '\\' || code == '\n' || code == '\r' || code == '\t')
        snprintf(replacement, TPL_ESCAPE_BYTES, "\\%c",
                 code == '\n'   ? 'n'
                 : code == '\r' ? 'r'
                 : code == '\t' ? 't'
                                : '\\');
    else if (code < ' ' || (code > '~' && !tpl_is_in_class(run, code, TPL_PRINTABLE)))
        snprintf(replacement, TPL_ESCAPE_BYTES,
                 code <= 0xff     ? "\\x%02x"
                 : code <= 0xffff ? "\\u%04x"
                                  : "\\U%08x",
                 code);
}

static void escape_repr_and_quote(tpl_run *run, uint32_t code, char replacement[TPL_ESCAPE_BYTES]) {
    if (code == '\'')
        memcpy(replacement, "\\'", 3);
    else
        escape_repr(run, code, replacement);
}

static void write_quoted(tpl_run *run, tpl_value string) {
    pt_span text = tpl_span(string);
    bool doubled = memchr(text.data, '\'', text.size) && !memchr(text.data, '"', text.size);
    const char *quote = doubled ? "\"" : "'";
    tpl_write_markup(run, string.safe ? "Markup(" : "");
    tpl_write_markup(run, quote);
    tpl_write_escaped(run, string, doubled ? escape_repr : escape_repr_and_quote);
    tpl_write_markup(run, quote);
    tpl_write_markup(run, string.safe ? ")" : "");
}

static void write_items(tpl_run *run, tpl_value list) {
    static const char *const brackets[][2] = {
        [TPL_LIST] = {"[", "]"},
        [TPL_TUPLE] = {"(", ")"},
        [TPL_KEYS] = {"dict_keys([", "])"},
        [TPL_VALUES] = {"dict_values([", "])"},
        [TPL_ITEMS] = {"dict_items([", "])"},
    };
    tpl_write_markup(run, brackets[list.kind][0]);
    for (size_t i = 0; i < list.size; i++) {
        tpl_write_markup(run, i ? ", " : "");
        tpl_write_repr(run, tpl_items(list)[i]);
    }
    tpl_write_markup(run, list.kind == TPL_TUPLE && list.size == 1 ? ",)" : brackets[list.kind][1]);
}

static void write_table(tpl_run *run, const char *open, const tpl_table *table, const char *close) {
    tpl_write_markup(run, open);
    for (size_t i = 0; i < table->count; i++) {
        tpl_write_markup(run, i ? ", " : "");
        tpl_write_repr(run, table->entries[i].key);
        tpl_write_markup(run, ": ");
        tpl_write_repr(run, table->entries[i].value);
    }
    tpl_write_markup(run, close);
}

static void write_range(tpl_run *run, const tpl_range *range) {
    tpl_write_format(run, false, "range(%" PRId64 ", %" PRId64, range->start, range->stop);
    if (range->step != 1)
        tpl_write_format(run, false, ", %" PRId64, range->step);
    tpl_write_markup(run, ")");
}

void tpl_write_repr(tpl_run *run, tpl_value value) {
    tpl_descend(run);
    if (value.kind == TPL_UNDEFINED || value.kind == TPL_NONE)
        tpl_write_markup(run, value.kind == TPL_NONE ? "None" : "Undefined");
    else if (value.kind == TPL_BOOLEAN)
        tpl_write_markup(run, value.integer ? "True" : "False");
    else if (value.kind == TPL_INTEGER)
        tpl_write_format(run, false, "%" PRId64, value.integer);
    else if (value.kind == TPL_FLOAT)
        write_float(run, value.real);
    else if (value.kind == TPL_STRING)
        write_quoted(run, value);
    else if (value.kind >= TPL_LIST && value.kind <= TPL_ITEMS)
        write_items(run, value);
    else if (value.kind == TPL_RANGE)
        write_range(run, value.range);
    else if (value.kind == TPL_DICT)
        write_table(run, "{", value.table, "}");
    else if (value.kind == TPL_NAMESPACE)
        write_table(run, "<Namespace {", value.table, "}>");
    else
        tpl_cannot(run, "print", value);
    tpl_ascend(run);
}

void tpl_write(tpl_run *run, tpl_value value) {
    if (value.kind == TPL_STRING)
        tpl_write_marked(run, tpl_span(value), tpl_marks(value));
    else if (value.kind != TPL_UNDEFINED)
        tpl_write_repr(run, value);
}

tpl_value tpl_to_string(tpl_run *run, tpl_value value) {
    if (value.kind == TPL_STRING)
        return value;
    size_t written = tpl_written(run);
    tpl_write(run, value);
    return tpl_take(run, written);
}

static void escape_html(tpl_run *run, uint32_t code, char replacement[TPL_ESCAPE_BYTES]) {
    (void)run;
    static const char entities[][6] = {
        ['"'] = "&#34;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;"};
    if (code < PT_COUNT(entities))
        memcpy(replacement, entities[code], sizeof *entities);
}

tpl_value tpl_escape_html(tpl_run *run, tpl_value value) {
    value = tpl_to_string(run, value);
    if (value.safe)
        return value;
    size_t written = tpl_written(run);
    tpl_write_escaped(run, value, escape_html);
    value = tpl_take(run, written);
    value.safe = true;
    return value;
}
