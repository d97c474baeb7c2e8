#include "text/grammar/characters.h"

#include <ctype.h>

#include "text/utf8.h"

enum { FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff, TAIL_BITS = 6, TAIL_MASK = 0x3f };

bool pt_pairs_hold(pt_words pairs, uint32_t character) {
    for (size_t i = 0; i < pairs.count && pairs.items[i] <= character; i += 2)
        if (character <= pairs.items[i + 1])
            return true;
    return false;
}

pt_expression pt_set_union(pt_grammar *grammar, pt_expression a, pt_expression b) {
    size_t start = grammar->list.count;
    pt_push_all(&grammar->list, pt_set_pairs(grammar, a));
    pt_push_all(&grammar->list, pt_set_pairs(grammar, b));
    return pt_ranges_from(grammar, start);
}

pt_expression pt_set_complement(pt_grammar *grammar, pt_expression set) {
    pt_expression surrogates = pt_range(grammar, FIRST_SURROGATE, LAST_SURROGATE);
    pt_words pairs = pt_set_pairs(grammar, pt_set_union(grammar, set, surrogates));
    size_t start = grammar->list.count;
    uint32_t first = 0;
    for (size_t i = 0; i < pairs.count; i += 2) {
        if (pairs.items[i] > first)
            pt_push_all(&grammar->list, PT_WORDS(first, pairs.items[i] - 1));
        first = pairs.items[i + 1] + 1;
    }
    pt_push_all(&grammar->list, PT_WORDS(first, PT_LAST_CHARACTER));
    return pt_ranges_from(grammar, start);
}

pt_expression pt_set_without(pt_grammar *grammar, pt_expression set, pt_expression removed) {
    pt_expression others = pt_set_complement(grammar, set);
    return pt_set_complement(grammar, pt_set_union(grammar, others, removed));
}

// Where to cut a range so that each byte of its characters' UTF-8 varies by itself: the last
// character of the first part, or `last` when it needs no cut.
static uint32_t cut_of(uint32_t first, uint32_t last, unsigned *tails) {
    static const uint32_t last_with_tails[] = {0x7f, 0x7ff, 0xffff, PT_LAST_CHARACTER};
    for (*tails = 0; first > last_with_tails[*tails];)
        ++*tails;
    if (last > last_with_tails[*tails])
        return last_with_tails[*tails];
    for (unsigned i = 1; i <= *tails; i++) {
        uint32_t low = (1U << i * TAIL_BITS) - 1;
        if ((first | low) == (last | low))
            break;
        if (first & low)
            return first | low;
        if ((last & low) != low)
            return (last & ~low) - 1;
    }
    return last;
}

static void list_utf8(pt_grammar *grammar, uint32_t first, uint32_t last) {
    static const uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned tails;
    uint32_t cut = cut_of(first, last, &tails);
    if (cut != last) {
        list_utf8(grammar, first, cut);
        list_utf8(grammar, cut + 1, last);
        return;
    }
    size_t start = grammar->list.count;
    for (unsigned i = 0; i <= tails; i++) {
        unsigned shift = (tails - i) * TAIL_BITS;
        uint32_t mark = i ? 0x80 : leads[tails];
        uint32_t mask = i ? TAIL_MASK : UINT8_MAX;
        pt_push(&grammar->list,
                pt_range(grammar, mark | (first >> shift & mask), mark | (last >> shift & mask)));
    }
    pt_push(&grammar->list, pt_sequence_from(grammar, start));
}

pt_expression pt_set_as_utf8(pt_grammar *grammar, pt_expression set) {
    pt_expression ascii = pt_set_without(grammar, set, pt_range(grammar, 0x80, PT_LAST_CHARACTER));
    pt_words pairs = pt_set_pairs(grammar, pt_set_without(grammar, set, ascii));
    size_t start = grammar->list.count;
    pt_push(&grammar->list, ascii);
    for (size_t i = 0; i < pairs.count; i += 2)
        list_utf8(grammar, pairs.items[i], pairs.items[i + 1]);
    return pt_choice_from(grammar, start);
}

static void skip(pt_span *rest, size_t size) {
    *rest = (pt_span){rest->data + size, rest->size - size};
}

bool pt_take_text(pt_span *rest, const char *text) {
    size_t size = strlen(text);
    if (rest->size < size || memcmp(rest->data, text, size) != 0)
        return false;
    skip(rest, size);
    return true;
}

uint32_t pt_take_character(pt_span *rest) {
    if (rest->size == 0)
        return PT_NO_CHARACTER;
    pt_utf8_unit unit = pt_utf8_at(*rest, 0);
    if (unit.kind != PT_UTF8_WHOLE)
        return PT_NO_CHARACTER;
    uint32_t character = (uint8_t)rest->data[0] & 0xffU >> unit.size;
    for (size_t i = 1; i < unit.size; i++)
        character = character << TAIL_BITS | (rest->data[i] & TAIL_MASK);
    skip(rest, unit.size);
    return character;
}

uint32_t pt_take_hex(pt_span *rest, size_t digits) {
    uint32_t value = 0;
    for (size_t i = 0; i < digits; i++) {
        int digit = i < rest->size ? tolower((uint8_t)rest->data[i]) : 0;
        if (!isxdigit(digit))
            return PT_NO_CHARACTER;
        value = value * 16 + (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    skip(rest, digits);
    return (uint32_t)pt_min(value, PT_NO_CHARACTER);
}

static void skip_any(pt_span *rest, const char *bytes) {
    while (pt_starts_with_any(*rest, bytes))
        skip(rest, 1);
}

// PT_UNBOUNDED if there are no digits. It stops once the count is too great.
static uint32_t take_count(pt_span *rest, const char *blanks) {
    static const char digits[] = "0123456789";
    skip_any(rest, blanks);
    uint32_t count = pt_starts_with_any(*rest, digits) ? 0 : PT_UNBOUNDED;
    for (; pt_starts_with_any(*rest, digits) && count <= PT_MAX_REPEATS; skip(rest, 1))
        count = count * 10 + (uint32_t)(rest->data[0] - '0');
    skip_any(rest, blanks);
    return count;
}

bool pt_take_repeat(pt_span *rest, const char *blanks, uint32_t *min, uint32_t *max) {
    pt_span after = *rest;
    uint32_t sign = pt_take_character(&after);
    *min = sign == '+';
    *max = sign == '?' ? 1 : PT_UNBOUNDED;
    bool taken = sign == '*' || sign == '+' || sign == '?';
    if (sign == '{') {
        *min = take_count(&after, blanks);
        *max = pt_take_text(&after, ",") ? take_count(&after, blanks) : *min;
        taken = *min <= *max && (*max == PT_UNBOUNDED ? *min : *max) <= PT_MAX_REPEATS &&
                pt_take_text(&after, "}");
    }
    if (taken)
        *rest = after;
    return taken;
}
