#include "text/template/evaluate.h"
#include "text/template/strings.h"
#include "text/template/unicode.h"

enum { FROM_RIGHT = 1, MUST_FIND = 2 };

static tpl_value string_at(tpl_run *run, const tpl_call *call, size_t index) {
    return tpl_need(run, call->at[index], TPL_STRING);
}

static tpl_value strip(tpl_run *run, const tpl_call *call) {
    return tpl_strip(run, call->self, call->at[0], call->variant);
}

static tpl_value split(tpl_run *run, const tpl_call *call) {
    return tpl_split(run, call->self, call->at[0], tpl_integer_or(run, call->at[1], -1),
                     call->variant);
}

static tpl_value split_lines(tpl_run *run, const tpl_call *call) {
    return tpl_split_lines(run, call->self, tpl_integer_or(run, call->at[0], 0));
}

static tpl_value partition(tpl_run *run, const tpl_call *call) {
    tpl_value self = call->self;
    tpl_value parts = tpl_split(run, self, string_at(run, call, 0), 1, call->variant);
    size_t missing = call->variant == FROM_RIGHT ? 0 : self.size;
    size_t start = parts.size == 2 ? tpl_at(parts, 0).size : missing;
    size_t end = parts.size == 2 ? start + call->at[0].size : missing;
    tpl_value separator = tpl_part(self, start, end);
    separator.safe |= parts.size == 2 && call->at[0].safe;
    parts = tpl_pair(run, tpl_part(self, 0, start), separator);
    tpl_append(run, &parts, tpl_part(self, end, self.size));
    return parts;
}

static tpl_value change_case(tpl_run *run, const tpl_call *call) {
    return tpl_change_case(run, call->self, call->variant);
}

static bool has_affix(tpl_run *run, tpl_value string, tpl_value affix, bool right) {
    size_t size = tpl_need(run, affix, TPL_STRING).size;
    size_t start = right ? string.size - size : 0;
    return string.kind == TPL_STRING && size <= string.size &&
           tpl_equal(run, tpl_part(string, start, start + size), affix);
}

// What the optional start and end select, or nothing if the start is past the end.
static tpl_value window(tpl_run *run, const tpl_call *call) {
    tpl_value start = call->at[1];
    tpl_value end = call->at[2];
    if (!tpl_is_given(start) && !tpl_is_given(end))
        return call->self;
    tpl_value head = tpl_slice(run, call->self, TPL_NO_VALUE, end, TPL_NO_VALUE);
    tpl_value part = tpl_slice(run, call->self, start, end, TPL_NO_VALUE);
    bool past = part.start > head.start + head.size ||
                (tpl_is_given(start) && start.integer > (int64_t)tpl_length(run, call->self));
    return past ? TPL_NO_VALUE : part;
}

static tpl_value starts_or_ends(tpl_run *run, const tpl_call *call) {
    tpl_value string = window(run, call);
    tpl_value affixes = call->at[0];
    bool many = affixes.kind == TPL_TUPLE;
    for (size_t i = 0; i < (many ? affixes.size : 1); i++) {
        tpl_spend(run, 1);
        if (has_affix(run, string, many ? tpl_at(affixes, i) : affixes, call->variant))
            return tpl_boolean(true);
    }
    return tpl_boolean(false);
}

static tpl_value remove_affix(tpl_run *run, const tpl_call *call) {
    tpl_value self = call->self;
    size_t size = has_affix(run, self, call->at[0], call->variant) ? call->at[0].size : 0;
    return call->variant ? tpl_part(self, 0, self.size - size) : tpl_part(self, size, self.size);
}

static tpl_value find(tpl_run *run, const tpl_call *call) {
    tpl_value string = window(run, call);
    tpl_value part = string_at(run, call, 0);
    size_t at = string.kind == TPL_MISSING
                    ? TPL_NOWHERE
                    : tpl_find(run, string, part, call->variant & FROM_RIGHT);
    if (at == TPL_NOWHERE && call->variant & MUST_FIND)
        tpl_fail(run, "the string does not contain '%.*s'", PT_SPAN_ARGUMENTS(tpl_span(part)));
    if (at == TPL_NOWHERE)
        return tpl_integer(-1);
    return tpl_integer(
        (int64_t)tpl_length(run, tpl_part(call->self, 0, string.start - call->self.start + at)));
}

static tpl_value count_parts(tpl_run *run, const tpl_call *call) {
    tpl_value string = window(run, call);
    tpl_value part = string_at(run, call, 0);
    if (string.kind == TPL_MISSING)
        return tpl_integer(0);
    return tpl_integer(part.size ? tpl_split(run, string, part, -1, false).size - 1
                                 : (int64_t)tpl_length(run, string) + 1);
}

static tpl_value replace(tpl_run *run, const tpl_call *call) {
    return tpl_replace(run, call->self, string_at(run, call, 0), string_at(run, call, 1),
                       tpl_integer_or(run, call->at[2], -1));
}

static tpl_value join(tpl_run *run, const tpl_call *call) {
    tpl_value items = tpl_iterate(run, call->at[0]);
    for (size_t i = 0; i < items.size; i++)
        tpl_need(run, tpl_at(items, i), TPL_STRING);
    return tpl_join_all(run, call->self, items);
}

static tpl_value format(tpl_run *run, const tpl_call *call) {
    return tpl_format_braces(run, call->self, tpl_positional(run, call->arguments),
                             tpl_named(run, call->arguments));
}

static tpl_value is_space(tpl_run *run, const tpl_call *call) {
    return tpl_boolean(call->self.size && !tpl_strip(run, call->self, TPL_NO_VALUE, TPL_LEFT).size);
}

// Whether some characters are in the variant's class, and the others are uncased if that is a case.
static tpl_value is_class(tpl_run *run, const tpl_call *call) {
    bool is_case = call->variant == TPL_LOWERCASE || call->variant == TPL_UPPERCASE;
    bool found = false;
    for (size_t at = 0; at < call->self.size;) {
        uint32_t code = tpl_next_character(tpl_span(call->self), &at);
        if (tpl_is_in_class(run, code, call->variant))
            found = true;
        else if (call->variant == TPL_DECIMAL && tpl_is_in_class(run, code, TPL_OTHER_NUMBER))
            tpl_fail(run, "isdigit is not supported for U+%04X", code);
        else if (!is_case || tpl_is_in_class(run, code, TPL_CASED))
            return tpl_boolean(false);
    }
    return tpl_boolean(found);
}

static tpl_value get(tpl_run *run, const tpl_call *call) {
    tpl_need_hashable(run, call->at[0]);
    return tpl_or(tpl_get(run, call->self.table, call->at[0]), tpl_or(call->at[1], TPL_NONE_VALUE));
}

static tpl_value view(tpl_run *run, const tpl_call *call) {
    return tpl_view(run, call->self, call->variant);
}

static tpl_value copy(tpl_run *run, const tpl_call *call) {
    tpl_value self = call->self;
    if (self.kind == TPL_DICT) // Only `sameas` can tell the two apart.
        self.table = memcpy(tpl_allocate(run, sizeof *self.table), self.table, sizeof *self.table);
    return self;
}

static tpl_value find_items(tpl_run *run, const tpl_call *call) {
    int64_t count = 0;
    for (uint32_t i = 0; i < call->self.size; i++) {
        count += tpl_equal(run, tpl_at(call->self, i), call->at[0]);
        if (count && call->variant == MUST_FIND)
            return tpl_integer(i);
    }
    if (call->variant == MUST_FIND)
        tpl_fail(run, "the item is not in the list");
    return tpl_integer(count);
}

static const tpl_builtin string_methods[] = {
    {"strip", strip, TPL_LEFT | TPL_RIGHT, 0, {"chars"}},
    {"lstrip", strip, TPL_LEFT, 0, {"chars"}},
    {"rstrip", strip, TPL_RIGHT, 0, {"chars"}},
    {"split", split, 0, 0, {"sep", "maxsplit"}},
    {"rsplit", split, FROM_RIGHT, 0, {"sep", "maxsplit"}},
    {"splitlines", split_lines, 0, 0, {"keepends"}},
    {"partition", partition, 0, 1, {"sep"}},
    {"rpartition", partition, FROM_RIGHT, 1, {"sep"}},
    {"startswith", starts_or_ends, 0, 1, {"prefix", "start", "end"}},
    {"endswith", starts_or_ends, FROM_RIGHT, 1, {"suffix", "start", "end"}},
    {"removeprefix", remove_affix, 0, 1, {"prefix"}},
    {"removesuffix", remove_affix, FROM_RIGHT, 1, {"suffix"}},
    {"find", find, 0, 1, {"sub", "start", "end"}},
    {"rfind", find, FROM_RIGHT, 1, {"sub", "start", "end"}},
    {"index", find, MUST_FIND, 1, {"sub", "start", "end"}},
    {"rindex", find, MUST_FIND | FROM_RIGHT, 1, {"sub", "start", "end"}},
    {"count", count_parts, 0, 1, {"sub", "start", "end"}},
    {"replace", replace, 0, 2, {"old", "new", "count"}},
    {"join", join, 0, 1, {"iterable"}},
    {"format", format, 0, TPL_ANY, {0}},
    {"lower", change_case, TPL_LOWER, 0, {0}},
    {"upper", change_case, TPL_UPPER, 0, {0}},
    {"capitalize", change_case, TPL_CAPITALIZE, 0, {0}},
    {"title", change_case, TPL_TITLE, 0, {0}},
    {"isspace", is_space, 0, 0, {0}},
    {"isalpha", is_class, TPL_LETTER, 0, {0}},
    {"isalnum", is_class, TPL_LETTER_OR_NUMBER, 0, {0}},
    {"isdigit", is_class, TPL_DECIMAL, 0, {0}},
    {"islower", is_class, TPL_LOWERCASE, 0, {0}},
    {"isupper", is_class, TPL_UPPERCASE, 0, {0}},
    {0},
};

static const tpl_builtin dict_methods[] = {
    {"get", get, 0, 1, {"key", "default"}},
    {"items", view, TPL_ITEMS, 0, {0}},
    {"keys", view, TPL_KEYS, 0, {0}},
    {"values", view, TPL_VALUES, 0, {0}},
    {"copy", copy, 0, 0, {0}},
    {0},
};

// A tuple or a range has all but the first.
static const tpl_builtin list_methods[] = {
    {"copy", copy, 0, 0, {0}},
    {"index", find_items, MUST_FIND, 1, {"value"}},
    {"count", find_items, 0, 1, {"value"}},
    {0},
};

static const tpl_builtin loop_methods[] = {
    {"cycle", tpl_loop_cycle, 0, TPL_ANY, {0}},
    {"changed", tpl_loop_changed, 0, TPL_ANY, {0}},
    {0},
};

static const struct {
    const tpl_builtin *methods;
    const char *unsupported; // Python's other attributes, which must not pass for undefined.
    const char *unsafe;      // What the sandbox makes undefined, even if a key has that name.
} kinds[TPL_METHOD + 1] = {
    [TPL_STRING] = {string_methods,
                    "casefold center encode expandtabs format_map isascii isdecimal isidentifier "
                    "isnumeric isprintable istitle ljust maketrans rjust swapcase translate zfill",
                    NULL},
    [TPL_DICT] = {dict_methods, "fromkeys", "clear pop popitem setdefault update"},
    [TPL_LIST] = {list_methods, NULL, NULL},
    [TPL_TUPLE] = {list_methods + 1, NULL, NULL},
    [TPL_RANGE] = {list_methods + 1, "start stop step", NULL},
    [TPL_LOOP] = {loop_methods, NULL, NULL},
    [TPL_INTEGER] = {NULL,
                     "as_integer_ratio bit_count bit_length conjugate denominator from_bytes "
                     "imag numerator real to_bytes",
                     NULL},
    [TPL_FLOAT] = {NULL, "as_integer_ratio conjugate fromhex hex imag is_integer real", NULL},
    [TPL_MACRO] = {NULL, "arguments caller catch_kwargs catch_varargs name", NULL},
};

static bool is_among(const char *words, pt_span name) {
    while (words && name.size) {
        const char *space = strchr(words, ' ');
        if (*words == *name.data &&
            (space ? (size_t)(space - words) : strlen(words)) == name.size &&
            memcmp(words, name.data, name.size) == 0)
            return true;
        words = space ? space + 1 : NULL;
    }
    return false;
}

tpl_value tpl_method(tpl_run *run, tpl_value owner, pt_span name) {
    tpl_kind kind = owner.kind == TPL_BOOLEAN ? TPL_INTEGER : owner.kind;
    tpl_spend(run, kind == TPL_STRING ? 12 : 3);
    const tpl_builtin *method =
        kinds[kind].methods ? tpl_find_builtin(kinds[kind].methods, name) : NULL;
    if (method) {
        owner.owner = kind;
        owner.method = method - kinds[kind].methods;
        return tpl_as_kind(owner, TPL_METHOD);
    }
    if (is_among(kinds[kind].unsupported, name))
        tpl_fail(run, "'%.*s' of %s is not supported", PT_SPAN_ARGUMENTS(name),
                 tpl_kind_name(owner));
    return is_among(kinds[kind].unsafe, name) ? tpl_undefined(name) : TPL_NO_VALUE;
}

const tpl_builtin *tpl_unbind(tpl_run *run, tpl_value *method) {
    method->kind = method->owner;
    const tpl_builtin *builtin = &kinds[method->kind].methods[method->method];
    if (method->safe &&
        (builtin->function == replace || builtin->function == join || builtin->function == format))
        tpl_fail(run, "%s is not supported on a string that is marked safe", builtin->name);
    return builtin;
}
