// The common part of Python's two ways to format a string.
#include <inttypes.h>
#include <math.h>

#include "text/template/value.h"

static _Noreturn void refuse(tpl_run *run, tpl_value format) {
    tpl_fail(run, "the format '%.*s' is wrong or not supported",
             PT_SPAN_ARGUMENTS(tpl_span(format)));
}

// 0 past the end.
static char byte_at(tpl_value format, size_t offset) {
    return offset < format.size ? tpl_span(format).data[offset] : '\0';
}

// Of up to two digits.
static int read_count(tpl_value format, size_t *at) {
    int count = 0;
    for (int i = 0; i < 2 && byte_at(format, *at) >= '0' && byte_at(format, *at) <= '9'; i++)
        count = 10 * count + byte_at(format, (*at)++) - '0';
    return count;
}

// Writes up to the next of two bytes. Returns whether there is one.
static bool write_until(tpl_run *run, tpl_value format, size_t *at, char one, char other) {
    size_t start = *at;
    while (*at < format.size && byte_at(format, *at) != one && byte_at(format, *at) != other)
        ++*at;
    tpl_spend(run, (*at - start) / TPL_SEARCHED_PER_STEP);
    tpl_write(run, tpl_part(format, start, *at));
    return *at < format.size;
}

// Writes one of two equal bytes, such as "%%", if they are next.
static bool write_doubled(tpl_run *run, tpl_value format, size_t *at) {
    if (byte_at(format, *at) != byte_at(format, *at + 1))
        return false;
    tpl_write(run, tpl_part(format, *at, *at + 1));
    *at += 2;
    return true;
}

// %s, %r, and %d and %f with a width and a precision. `*at` is after the sign.
static void write_conversion(tpl_run *run, tpl_value format, size_t *at, tpl_value value) {
    size_t start = *at;
    bool zeros = byte_at(format, *at) == '0';
    int width = read_count(format, at);
    int precision = -1;
    if (byte_at(format, *at) == '.') {
        ++*at;
        precision = read_count(format, at);
    }
    bool bare = *at == start;
    char letter = byte_at(format, (*at)++);
    if (letter == 's' && bare)
        tpl_write(run, value);
    else if (letter == 'r' && bare)
        tpl_write_repr(run, value);
    else if ((letter == 'd' || letter == 'i') && precision < 0)
        tpl_write_format(run, false, zeros ? "%0*" PRId64 : "%*" PRId64, width,
                         tpl_need_integer(run, value));
    else if (letter == 'f' && tpl_is_number(value) && isfinite(tpl_real(value)))
        tpl_write_format(run, false, zeros ? "%0*.*f" : "%*.*f", width, precision, tpl_real(value));
    else
        refuse(run, format);
}

tpl_value tpl_format_percent(tpl_run *run, tpl_value format, tpl_value values) {
    if (format.safe)
        refuse(run, format);
    size_t written = tpl_written(run);
    size_t count = values.kind == TPL_TUPLE ? values.size : 1;
    size_t used = 0;
    for (size_t at = 0; write_until(run, format, &at, '%', '%');) {
        if (write_doubled(run, format, &at))
            continue;
        if (used == count)
            tpl_fail(run, "a format has more fields than its %zu values", count);
        at++;
        write_conversion(run, format, &at,
                         values.kind == TPL_TUPLE ? tpl_at(values, used) : values);
        used++;
    }
    if (used < count)
        tpl_fail(run, "a format has %zu fields for %zu values", used, count);
    return tpl_take(run, written);
}

tpl_value tpl_format_braces(tpl_run *run, tpl_value format, tpl_value positional, tpl_value named) {
    size_t written = tpl_written(run);
    size_t automatic = 0;
    bool numbered = false;
    for (size_t at = 0; write_until(run, format, &at, '{', '}');) {
        if (write_doubled(run, format, &at))
            continue;
        const char *close = memchr(tpl_span(format).data + at, '}', format.size - at);
        if (!close || byte_at(format, at) == '}')
            refuse(run, format);
        tpl_value field = tpl_part(format, at + 1, close - tpl_span(format).data);
        size_t digits = 0;
        size_t index = field.size ? (size_t)read_count(field, &digits) : automatic++;
        numbered |= digits > 0;
        tpl_value value = digits < field.size       ? tpl_get(run, named.table, field)
                          : index < positional.size ? tpl_at(positional, index)
                                                    : TPL_NO_VALUE;
        if (value.kind == TPL_MISSING || (numbered && automatic))
            refuse(run, format);
        tpl_write(run, value);
        at += field.size + 2;
    }
    return tpl_take(run, written);
}
