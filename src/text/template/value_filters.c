// The filters of strings and numbers.
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "text/template/builtins.h"
#include "text/template/strings.h"
#include "text/template/unicode.h"

static tpl_value fall_back(tpl_run *run, const tpl_call *call) {
    if (call->self.kind != TPL_UNDEFINED && (!tpl_truth(call->at[1]) || tpl_truth(call->self)))
        return call->self;
    return call->at[0].kind == TPL_MISSING ? tpl_string(run, pt_span_of(""), false) : call->at[0];
}

static tpl_value to_string(tpl_run *run, const tpl_call *call) {
    tpl_value string = tpl_to_string(run, call->self);
    string.safe |= call->variant;
    return string;
}

static tpl_value escape(tpl_run *run, const tpl_call *call) {
    return tpl_escape_html(run, call->self);
}

static tpl_value trim(tpl_run *run, const tpl_call *call) {
    return tpl_strip(run, tpl_to_string(run, call->self), call->at[0], TPL_LEFT | TPL_RIGHT);
}

static tpl_value change_case(tpl_run *run, const tpl_call *call) {
    return tpl_change_case(run, tpl_to_string(run, call->self), call->variant);
}

static tpl_value replace(tpl_run *run, const tpl_call *call) {
    return tpl_replace(run, tpl_to_string(run, call->self), tpl_to_string(run, call->at[0]),
                       tpl_to_string(run, call->at[1]),
                       tpl_is_given(call->at[2]) ? tpl_need_integer(run, call->at[2]) : -1);
}

static tpl_value format(tpl_run *run, const tpl_call *call) {
    tpl_value values = tpl_positional(run, call->arguments);
    if (values.size < call->arguments.count)
        tpl_fail(run, "the filter 'format' does not support named arguments");
    return tpl_format_percent(run, tpl_to_string(run, call->self), values);
}

static tpl_value indent(tpl_run *run, const tpl_call *call) {
    tpl_value margin = tpl_indentation(run, tpl_or(call->at[0], tpl_integer(4)));
    if (margin.safe)
        tpl_fail(run, "indenting with a string that is marked safe is not supported");
    tpl_value newline = tpl_string(run, pt_span_of("\n"), false);
    tpl_value ended = tpl_join(run, tpl_need(run, call->self, TPL_STRING), newline);
    tpl_value lines = tpl_split_lines(run, ended, false);
    size_t written = tpl_written(run);
    for (size_t i = 0; i < lines.size; i++) {
        tpl_value line = tpl_at(lines, i);
        if (i ? line.size || tpl_truth(call->at[2]) : tpl_truth(call->at[1]))
            tpl_write(run, margin);
        tpl_write(run, line);
        if (i + 1 < lines.size) // With the mark of the line end that it stands for.
            tpl_write_bytes(run, tpl_span(newline), tpl_marks(line)[line.size]);
    }
    tpl_value indented = tpl_take(run, written);
    indented.safe = call->self.safe;
    return indented;
}

static tpl_value truncate_text(tpl_run *run, const tpl_call *call) {
    int64_t length = tpl_integer_or(run, call->at[0], 255);
    tpl_value end = tpl_or(call->at[2], tpl_string(run, pt_span_of("..."), false));
    int64_t end_length = (int64_t)tpl_length(run, end);
    int64_t leeway = tpl_is_given(call->at[3]) ? tpl_need_integer(run, call->at[3]) : 5;
    if (length < end_length || leeway < 0)
        tpl_fail(run, "truncate needs room for its end, and a leeway of 0 or more");
    if ((int64_t)tpl_length(run, call->self) - length <= leeway)
        return call->self;
    tpl_value kept = tpl_slice(run, tpl_need(run, call->self, TPL_STRING), TPL_NO_VALUE,
                               tpl_integer(length - end_length), TPL_NO_VALUE);
    if (!tpl_truth(call->at[1]))
        kept = tpl_at(tpl_split(run, kept, tpl_string(run, pt_span_of(" "), false), 1, true), 0);
    return tpl_calculate(run, TPL_ADD, kept, end);
}

static tpl_value count_words(tpl_run *run, const tpl_call *call) {
    pt_span text = tpl_span(tpl_to_string(run, call->self));
    int64_t count = 0;
    bool was_in_word = false;
    for (size_t at = 0; at < text.size;) {
        uint32_t code = tpl_next_character(text, &at);
        bool in_word = tpl_is_in_class(run, code, TPL_LETTER_OR_NUMBER) || code == '_';
        count += in_word && !was_in_word;
        was_in_word = in_word;
    }
    return tpl_integer(count);
}

static bool is_digit_at(pt_span text, size_t at) {
    return at < text.size && text.data[at] >= '0' && text.data[at] <= '9';
}

// An integer if `whole` and it is one, a float, or missing.
static tpl_value read_number(tpl_run *run, tpl_value string, bool whole) {
    pt_span text = tpl_span(tpl_strip(run, string, TPL_NO_VALUE, TPL_LEFT | TPL_RIGHT));
    tpl_spend(run, 20 + text.size);
    char *digits = tpl_allocate(run, text.size + 1);
    char *end = digits;
    for (size_t at = 0, next = 0; at < text.size; at = next) {
        uint32_t code = tpl_next_character(text, &next);
        if (code >= 0x80 && tpl_is_in_class(run, code, TPL_DECIMAL))
            tpl_fail(run, "digits beyond ASCII are not supported");
        if (code == 'x' || code == 'X' || code == '(') // Only C reads hex floats and nan(...).
            return TPL_NO_VALUE;
        if (code != '_' || !is_digit_at(text, at - 1) || !is_digit_at(text, next))
            *end++ = text.data[at];
    }
    char *rest;
    errno = 0;
    int64_t integer = strtoll(digits, &rest, 10);
    if (whole && rest == end && end > digits && !errno)
        return tpl_integer(integer);
    double real = strtod(digits, &rest);
    return rest == end && end > digits ? tpl_float(real) : TPL_NO_VALUE;
}

static tpl_value truncated(tpl_run *run, double real) {
    if (!(fabs(real) < 0x1p63))
        tpl_fail(run, "%g is not an integer of 64 bits", real);
    return tpl_integer((int64_t)real);
}

static tpl_value to_number(tpl_run *run, const tpl_call *call) {
    bool whole = call->variant == TPL_INTEGER;
    if (call->self.kind == TPL_UNDEFINED)
        tpl_cannot(run, "use", call->self);
    tpl_value number =
        call->self.kind == TPL_STRING ? read_number(run, call->self, whole) : call->self;
    if (!tpl_is_number(number) || (whole && isnan(tpl_real(number))))
        return tpl_or(call->at[0], whole ? tpl_integer(0) : tpl_float(0));
    if (!whole)
        return tpl_float(tpl_real(number));
    return number.kind == TPL_FLOAT ? truncated(run, number.real) : tpl_integer(number.integer);
}

static tpl_value absolute(tpl_run *run, const tpl_call *call) {
    if (call->self.kind == TPL_FLOAT)
        return tpl_float(fabs(call->self.real));
    return tpl_calculate(run, TPL_MULTIPLY, call->self,
                         tpl_integer(tpl_need_integer(run, call->self) < 0 ? -1 : 1));
}

static tpl_value round_number(tpl_run *run, const tpl_call *call) {
    int64_t places = tpl_integer_or(run, call->at[0], 0);
    pt_span method = call->at[1].kind == TPL_MISSING
                         ? pt_span_of("common")
                         : tpl_span(tpl_need(run, call->at[1], TPL_STRING));
    if (!tpl_is_number(call->self))
        tpl_cannot(run, "round", call->self);
    if (places < 0 || places > 15)
        tpl_fail(run, "round supports only 0 to 15 places");
    if (pt_span_is(method, "ceil") || pt_span_is(method, "floor")) {
        tpl_value scale = tpl_calculate(run, TPL_POWER, tpl_integer(10), tpl_integer(places));
        double scaled = tpl_real(tpl_calculate(run, TPL_MULTIPLY, call->self, scale));
        return tpl_calculate(run, TPL_DIVIDE,
                             truncated(run, *method.data == 'c' ? ceil(scaled) : floor(scaled)),
                             scale);
    }
    if (!pt_span_is(method, "common"))
        tpl_fail(run, "round's method must be common, ceil or floor");
    if (tpl_is_whole(call->self))
        return tpl_integer(call->self.integer);
    size_t written = tpl_written(run);
    tpl_write_format(run, false, "%.*f", (int)places, call->self.real);
    return read_number(run, tpl_take(run, written), false);
}

const tpl_builtin tpl_value_filters[] = {
    {"default", fall_back, 0, 0, {"default_value", "boolean"}},
    {"d", fall_back, 0, 0, {"default_value", "boolean"}},
    {"tojson", tpl_to_json, 0, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"string", to_string, false, 0, {0}},
    {"safe", to_string, true, 0, {0}},
    {"escape", escape, 0, 0, {0}},
    {"e", escape, 0, 0, {0}},
    {"trim", trim, 0, 0, {"chars"}},
    {"lower", change_case, TPL_LOWER, 0, {0}},
    {"upper", change_case, TPL_UPPER, 0, {0}},
    {"capitalize", change_case, TPL_CAPITALIZE, 0, {0}},
    {"title", change_case, TPL_TITLE_WORDS, 0, {0}},
    {"replace", replace, 0, 2, {"old", "new", "count"}},
    {"format", format, 0, TPL_ANY, {0}},
    {"indent", indent, 0, 0, {"width", "first", "blank"}},
    {"truncate", truncate_text, 0, 0, {"length", "killwords", "end", "leeway"}},
    {"wordcount", count_words, 0, 0, {0}},
    {"int", to_number, TPL_INTEGER, 0, {"default"}},
    {"float", to_number, TPL_FLOAT, 0, {"default"}},
    {"abs", absolute, 0, 0, {0}},
    {"round", round_number, 0, 0, {"precision", "method"}},
    {0},
};
