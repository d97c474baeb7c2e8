#include "text/grammar/json_syntax.h"

#include <float.h>
#include <stdlib.h>

enum { MAX_INDENT = 64, MAX_EXCLUDED_KEY = 256 };

static pt_expression single(pt_grammar *grammar, uint32_t character) {
    return pt_range(grammar, character, character);
}

static pt_expression hex_digit(pt_grammar *grammar, uint32_t first, uint32_t last) {
    uint32_t letter = (uint32_t)pt_max(first, 10) - 10;
    return pt_ranges(grammar, PT_WORDS('0' + first, '0' + (uint32_t)pt_min(last, 9), 'a' + letter,
                                       'a' + last - 10, 'A' + letter, 'A' + last - 10));
}

// Four hexadecimal digits, for a range in which each varies by itself.
static pt_expression unit_digits(pt_grammar *grammar, uint32_t first, uint32_t last) {
    size_t start = grammar->list.count;
    for (int shift = 12; shift >= 0; shift -= 4)
        pt_push(&grammar->list, hex_digit(grammar, first >> shift & 15, last >> shift & 15));
    return pt_sequence_from(grammar, start);
}

static pt_expression unit(pt_grammar *grammar, pt_expression digits) {
    return pt_sequence(grammar, PT_WORDS(single(grammar, '\\'), single(grammar, 'u'), digits));
}

// Lists the ways to write the characters of `set` with no "\u", where they have one.
static void list_short_spellings(pt_grammar *grammar, pt_expression set, pt_expression letters) {
    static const char escapes[] = "\"\"\\\\\bb\ff\nn\rr\tt";
    for (const char *pair = escapes; *pair; pair += 2)
        if (pt_pairs_hold(pt_set_pairs(grammar, set), (uint8_t)pair[0]))
            letters = pt_set_union(grammar, letters, single(grammar, (uint8_t)pair[1]));
    pt_expression escaped = pt_ranges(grammar, PT_WORDS(0, 0x1f, '"', '"', '\\', '\\'));
    pt_push(&grammar->list, pt_set_without(grammar, set, escaped));
    pt_push(&grammar->list, pt_sequence(grammar, PT_WORDS(single(grammar, '\\'), letters)));
}

pt_expression pt_json_character(pt_grammar *grammar, pt_expression set) {
    size_t start = grammar->list.count;
    list_short_spellings(grammar, set, PT_NOTHING);
    pt_words pairs = pt_set_pairs(grammar, set);
    for (size_t i = 0; i < pairs.count; i += 2)
        for (uint32_t code = pairs.items[i]; code < ' ' && code <= pairs.items[i + 1]; code++)
            if (!strchr("\b\f\n\r\t", (int)code)) // It finds U+0000 too.
                pt_push(&grammar->list, unit(grammar, unit_digits(grammar, code, code)));
    return pt_escape(grammar, pt_choice_from(grammar, start));
}

pt_expression pt_json_any_character(pt_grammar *grammar) {
    static const uint32_t units[][2] = {{0x0001, 0x000f}, {0x0010, 0x00ff}, {0x0100, 0x0fff},
                                        {0x1000, 0xcfff}, {0xd000, 0xd7ff}, {0xe000, 0xffff}};
    size_t start = grammar->list.count;
    list_short_spellings(grammar, pt_range(grammar, 0, PT_LAST_CHARACTER), single(grammar, '/'));
    size_t units_start = grammar->list.count;
    for (size_t i = 0; i < PT_COUNT(units); i++)
        pt_push(&grammar->list, unit_digits(grammar, units[i][0], units[i][1]));
    pt_expression low = unit(grammar, unit_digits(grammar, 0xdc00, 0xdfff));
    pt_push(&grammar->list,
            pt_sequence(grammar, PT_WORDS(unit_digits(grammar, 0xd800, 0xdbff), low)));
    pt_push(&grammar->list, unit(grammar, pt_choice_from(grammar, units_start)));
    return pt_escape(grammar, pt_choice_from(grammar, start));
}

pt_expression pt_json_any_text(pt_grammar *grammar) {
    return pt_repeat(grammar, pt_json_any_character(grammar), 0, PT_UNBOUNDED);
}

pt_expression pt_json_quoted(pt_grammar *grammar, pt_expression text) {
    return pt_sequence(grammar, PT_WORDS(single(grammar, '"'), text, single(grammar, '"')));
}

static pt_expression exact_character(pt_grammar *grammar, uint32_t character) {
    pt_expression set = single(grammar, character);
    bool escaped = character < ' ' || character == '"' || character == '\\';
    return escaped ? pt_json_character(grammar, set) : set;
}

pt_expression pt_json_string(pt_grammar *grammar, pt_span text) {
    size_t start = grammar->list.count;
    pt_push(&grammar->list, single(grammar, '"'));
    for (uint32_t character; (character = pt_take_character(&text)) != PT_NO_CHARACTER;)
        pt_push(&grammar->list, exact_character(grammar, character));
    pt_push(&grammar->list, single(grammar, '"'));
    return pt_sequence_from(grammar, start);
}

static int compare_keys(const void *a, const void *b) {
    const pt_span *left = a;
    const pt_span *right = b;
    int order = memcmp(left->data, right->data, pt_min(left->size, right->size));
    return order ? order : (int)left->size - (int)right->size;
}

// A text that is none of `keys`, which are in order and are used up.
static pt_expression other_text(pt_grammar *grammar, pt_span *keys, size_t count,
                                pt_expression any_text) {
    size_t start = grammar->list.count;
    pt_expression taken = PT_NOTHING;
    if (keys[0].size > 0)
        pt_push(&grammar->list, PT_EMPTY);
    for (size_t first = keys[0].size == 0, end; first < count && !pt_grammar_is_full(grammar);
         first = end) {
        uint32_t character = pt_take_character(&keys[first]);
        for (end = first + 1; end < count; end++) {
            pt_span rest = keys[end];
            if (pt_take_character(&rest) != character)
                break;
            keys[end] = rest;
        }
        taken = pt_set_union(grammar, taken, single(grammar, character));
        pt_expression rest = other_text(grammar, keys + first, end - first, any_text);
        pt_push(&grammar->list,
                pt_sequence(grammar, PT_WORDS(exact_character(grammar, character), rest)));
    }
    pt_expression other = pt_json_character(grammar, pt_set_complement(grammar, taken));
    pt_push(&grammar->list, pt_sequence(grammar, PT_WORDS(other, any_text)));
    return pt_choice_from(grammar, start);
}

bool pt_json_other_key(pt_grammar *grammar, json_t *object, pt_expression *other, pt_error *error) {
    pt_span *keys = pt_allocate(json_object_size(object), sizeof *keys, error);
    if (!keys)
        return false;
    size_t count = 0;
    size_t longest = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        keys[count] = pt_json_key_at(at);
        longest = pt_max(longest, keys[count++].size);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    pt_expression text = pt_json_any_text(grammar);
    if (count > 0 && longest <= MAX_EXCLUDED_KEY)
        text = other_text(grammar, keys, count, text);
    *other = pt_json_quoted(grammar, text);
    free(keys);
    return longest <= MAX_EXCLUDED_KEY ||
           PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "a property's name has %zu bytes; beside additional ones the limit is %d",
                     longest, MAX_EXCLUDED_KEY);
}

// Enough for the usual layouts, and too little for a model to get lost in.
static pt_expression space(pt_grammar *grammar) {
    pt_expression blank = pt_ranges(grammar, PT_WORDS(' ', ' ', '\t', '\t'));
    pt_expression indent = pt_repeat(grammar, blank, 0, MAX_INDENT);
    pt_expression line = pt_sequence(grammar, PT_WORDS(single(grammar, '\n'), indent));
    return pt_choice(grammar, PT_WORDS(PT_EMPTY, single(grammar, ' '), line));
}

pt_expression pt_json_pair(pt_grammar *grammar, pt_expression key, pt_expression value) {
    pt_expression gap = pt_optional(grammar, single(grammar, ' '));
    return pt_sequence(grammar, PT_WORDS(key, single(grammar, ':'), gap, value));
}

pt_expression pt_json_after_comma(pt_grammar *grammar, pt_expression item) {
    return pt_sequence(grammar, PT_WORDS(single(grammar, ','), space(grammar), item));
}

pt_expression pt_json_enclosed(pt_grammar *grammar, const char *brackets, pt_expression list,
                               bool may_be_empty) {
    pt_expression inside = pt_sequence(grammar, PT_WORDS(list, space(grammar)));
    return pt_sequence(grammar, PT_WORDS(single(grammar, (uint8_t)brackets[0]), space(grammar),
                                         pt_repeat(grammar, inside, !may_be_empty, 1),
                                         single(grammar, (uint8_t)brackets[1])));
}

// A real has the fewest digits that give it back.
static pt_expression scalar(pt_grammar *grammar, const json_t *value) {
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits);
        text[json_dumpb(value, text, sizeof text - 1, flags)] = '\0';
        if (!json_is_real(value) || strtod(text, NULL) == json_real_value(value))
            break;
    }
    return pt_literal(grammar, text);
}

pt_expression pt_json_constant(pt_grammar *grammar, json_t *value, size_t depth) {
    if (json_is_string(value))
        return pt_json_string(grammar, pt_json_span(value));
    if (!json_is_array(value) && !json_is_object(value))
        return scalar(grammar, value);
    if (depth == 0)
        return PT_NOTHING;
    size_t start = grammar->list.count;
    size_t count = json_array_size(value) + json_object_size(value);
    void *member = json_object_iter(value);
    for (size_t i = 0; i < count; i++, member = json_object_iter_next(value, member)) {
        json_t *inner = member ? json_object_iter_value(member) : json_array_get(value, i);
        pt_expression item = pt_json_constant(grammar, inner, depth - 1);
        if (member)
            item = pt_json_pair(grammar, pt_json_string(grammar, pt_json_key_at(member)), item);
        pt_push(&grammar->list, i ? pt_json_after_comma(grammar, item) : item);
    }
    pt_expression list = count ? pt_sequence_from(grammar, start) : PT_NOTHING;
    return pt_json_enclosed(grammar, json_is_array(value) ? "[]" : "{}", list, count == 0);
}
