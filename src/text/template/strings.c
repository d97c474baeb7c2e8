#include "text/template/strings.h"

#include "text/template/unicode.h"

size_t tpl_find(tpl_run *run, tpl_value string, tpl_value part, bool last) {
    pt_span text = tpl_span(string);
    pt_span wanted = tpl_span(part);
    if (wanted.size > text.size)
        return TPL_NOWHERE;
    if (last) {
        for (size_t at = text.size - wanted.size + 1; at-- > 0;) {
            tpl_spend(run, 1 + wanted.size / TPL_COPIED_PER_STEP);
            if (memcmp(text.data + at, wanted.data, wanted.size) == 0)
                return at;
        }
        return TPL_NOWHERE;
    }
    const char *found = wanted.size ? pt_span_find(text, wanted) : text.data;
    size_t searched = found ? (size_t)(found - text.data) + wanted.size : text.size;
    size_t effort = 1 + pt_min(wanted.size, 256) / 16; // memmem may compare at every byte.
    tpl_spend(run, 2 + searched * effort / TPL_SEARCHED_PER_STEP);
    return found ? (size_t)(found - text.data) : TPL_NOWHERE;
}

// How many bytes at one end are among `characters`, or with `inside` false, are not.
static size_t run_at_end(tpl_run *run, tpl_value string, tpl_value characters, bool right,
                         bool inside) {
    pt_span text = tpl_span(string);
    size_t size = 0;
    while (size < text.size) {
        tpl_spend(run, 1);
        size_t start = right ? tpl_previous_character(text, text.size - size) : size;
        size_t end = start;
        uint32_t code = tpl_next_character(text, &end);
        bool among =
            tpl_is_given(characters)
                ? tpl_find(run, characters, tpl_part(string, start, end), false) != TPL_NOWHERE
                : tpl_is_space(code);
        if (among != inside)
            break;
        size = right ? text.size - start : end;
    }
    return size;
}

static tpl_value keep_end(tpl_value string, size_t size, bool right) {
    return right ? tpl_part(string, string.size - size, string.size) : tpl_part(string, 0, size);
}

static tpl_value drop_end(tpl_value string, size_t size, bool right) {
    return keep_end(string, string.size - size, !right);
}

tpl_value tpl_strip(tpl_run *run, tpl_value string, tpl_value characters, int sides) {
    if (tpl_is_given(characters))
        tpl_need(run, characters, TPL_STRING);
    if (sides & TPL_LEFT)
        string = drop_end(string, run_at_end(run, string, characters, false, true), false);
    if (sides & TPL_RIGHT)
        string = drop_end(string, run_at_end(run, string, characters, true, true), true);
    return string;
}

tpl_value tpl_split(tpl_run *run, tpl_value string, tpl_value separator, int64_t limit,
                    bool from_right) {
    bool at_spaces = !tpl_is_given(separator);
    if (!at_spaces && tpl_need(run, separator, TPL_STRING).size == 0)
        tpl_fail(run, "cannot split at an empty separator");
    tpl_value parts = tpl_list(run, 0);
    for (;;) {
        if (at_spaces)
            string = tpl_strip(run, string, separator, from_right ? TPL_RIGHT : TPL_LEFT);
        if (parts.size == limit)
            break;
        size_t size;
        if (at_spaces) {
            size = run_at_end(run, string, separator, from_right, false);
        } else {
            size_t at = tpl_find(run, string, separator, from_right);
            size = at == TPL_NOWHERE ? string.size
                   : from_right      ? string.size - at - separator.size
                                     : at;
        }
        if (size == string.size)
            break;
        tpl_append(run, &parts, keep_end(string, size, from_right));
        string = drop_end(string, size + (at_spaces ? 0 : separator.size), from_right);
    }
    if (string.size || !at_spaces)
        tpl_append(run, &parts, string);
    return from_right ? tpl_slice(run, parts, TPL_NO_VALUE, TPL_NO_VALUE, tpl_integer(-1)) : parts;
}

static bool ends_line(uint32_t code) {
    return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 ||
           code == 0x2028 || code == 0x2029;
}

tpl_value tpl_split_lines(tpl_run *run, tpl_value string, bool keep_ends) {
    pt_span text = tpl_span(string);
    tpl_spend(run, text.size / 2);
    tpl_value lines = tpl_list(run, 0);
    size_t line = 0;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        uint32_t code = tpl_next_character(text, &end);
        if (!ends_line(code))
            continue;
        end += code == '\r' && end < text.size && text.data[end] == '\n';
        tpl_append(run, &lines, tpl_part(string, line, keep_ends ? end : start));
        line = end;
    }
    if (line < text.size)
        tpl_append(run, &lines, tpl_part(string, line, text.size));
    return lines;
}

tpl_value tpl_replace(tpl_run *run, tpl_value string, tpl_value old, tpl_value new, int64_t limit) {
    size_t written = tpl_written(run);
    for (int64_t count = 0; count != limit; count++) {
        size_t at = tpl_find(run, string, old, false);
        if (old.size == 0 && count > 0) { // It is found once between any two characters.
            if (string.size == 0)
                break;
            tpl_next_character(tpl_span(string), &at);
        }
        if (at == TPL_NOWHERE)
            break;
        tpl_write(run, tpl_part(string, 0, at));
        tpl_write(run, new);
        string = drop_end(string, at + old.size, false);
    }
    string.safe = false;
    if (tpl_written(run) == written)
        return string;
    tpl_write(run, string);
    return tpl_take(run, written);
}

tpl_value tpl_join_all(tpl_run *run, tpl_value separator, tpl_value items) {
    size_t written = tpl_written(run);
    for (size_t i = 0; i < items.size; i++) {
        if (i)
            tpl_write(run, separator);
        tpl_write(run, tpl_at(items, i));
    }
    return tpl_take(run, written);
}
