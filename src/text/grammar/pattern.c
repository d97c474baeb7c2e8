#include "text/grammar/pattern.h"

#include <ctype.h>

#include "text/grammar/json_syntax.h"

enum { MAX_NESTING = 32, MAX_PATTERN_BYTES = 16384 };

typedef struct reader {
    pt_grammar *grammar;
    pt_span rest;
    size_t nesting;
    pt_error *error;
} reader;

// The characters that every dialect puts in a class, and those that some dialect does.
typedef struct class {
    pt_expression surely;
    pt_expression maybe;
} class;

static bool unsupported(const reader *read, const char *what) {
    return PT_REFUSE(read->error, PT_CAUSE_REQUEST, "it has %s", what);
}

static bool take(reader *read, const char *text) {
    return pt_take_text(&read->rest, text);
}

static bool next_is_in(const reader *read, const char *bytes) {
    return pt_starts_with_any(read->rest, bytes);
}

static class negate(pt_grammar *grammar, class set) {
    return (class){pt_set_complement(grammar, set.maybe), pt_set_complement(grammar, set.surely)};
}

static class unite(pt_grammar *grammar, class a, class b) {
    return (class){pt_set_union(grammar, a.surely, b.surely),
                   pt_set_union(grammar, a.maybe, b.maybe)};
}

static class named_class(pt_grammar *grammar, uint32_t letter) {
    pt_expression others = pt_range(grammar, 0x80, PT_LAST_CHARACTER);
    pt_expression surely = pt_range(grammar, '0', '9');
    if (tolower((int)letter) == 'w') {
        surely = pt_ranges(grammar, PT_WORDS('0', '9', 'A', 'Z', '_', '_', 'a', 'z'));
    } else if (tolower((int)letter) == 's') {
        surely = pt_ranges(grammar, PT_WORDS('\t', '\r', ' ', ' '));
        others = pt_ranges(grammar, PT_WORDS(0x1c, 0x1f, 0x85, 0x85, 0xa0, 0xa0, 0x1680, 0x1680,
                                             0x2000, 0x200a, 0x2028, 0x2029, 0x202f, 0x202f, 0x205f,
                                             0x205f, 0x3000, 0x3000, 0xfeff, 0xfeff));
    }
    class set = {surely, pt_set_union(grammar, surely, others)};
    return isupper((int)letter) ? negate(grammar, set) : set;
}

static uint32_t
take_escaped(reader *read) {
    static const char letters[] = "tnvfr"; // U+0009 to U+000D.
    bool is_known = next_is_in(read, letters);
    uint32_t character = pt_take_character(&read->rest);
    if (is_known)
        return '\t' + (uint32_t)(strchr(letters, (int)character) - letters);
    if (character == 'x' || character == 'u')
        return pt_take_hex(&read->rest, character == 'x' ? 2 : 4);
    return character < 0x80 && isalnum((int)character) ? PT_NO_CHARACTER : character;
}

// A character or an escape. `character` is PT_NO_CHARACTER if it stands for several.
static bool read_member(reader *read, class *set, uint32_t *character) {
    bool escaped = take(read, "\\");
    if (escaped && next_is_in(read, "dDwWsS")) {
        *set = named_class(read->grammar, pt_take_character(&read->rest));
        *character = PT_NO_CHARACTER;
        return true;
    }
    pt_span letter = {read->rest.data, read->rest.size > 0};
    *character = escaped ? take_escaped(read) : pt_take_character(&read->rest);
    set->surely = set->maybe = pt_range(read->grammar, *character, *character);
    if (*character != PT_NO_CHARACTER)
        return true;
    return escaped ? PT_REFUSE(read->error, PT_CAUSE_REQUEST, "it has the escape \\%.*s",
                               PT_SPAN_ARGUMENTS(letter))
                   : unsupported(read, "a class with no end");
}

// After the dash that follows `set`. In ECMAScript, one next to a class such as \w is itself.
static bool read_range(reader *read, uint32_t first, class *set) {
    class end;
    uint32_t last;
    if (!read_member(read, &end, &last))
        return false;
    bool is_range = first != PT_NO_CHARACTER && last != PT_NO_CHARACTER;
    if (is_range && first > last)
        return unsupported(read, "a range that is not from one character to a later one");
    pt_expression between = pt_range(read->grammar, is_range ? first : '-', is_range ? last : '-');
    *set = unite(read->grammar, unite(read->grammar, *set, end), (class){between, between});
    return true;
}

static bool read_class(reader *read, class *set) {
    pt_grammar *grammar = read->grammar;
    bool negated = take(read, "^");
    if (next_is_in(read, "]"))
        return unsupported(read, "a class that starts with \"]\"");
    *set = (class){PT_NOTHING, PT_NOTHING};
    while (!take(read, "]")) {
        class member;
        uint32_t first;
        if (!read_member(read, &member, &first))
            return false;
        pt_span ahead = read->rest;
        if (!pt_take_text(&ahead, "-]") && take(read, "-") && !read_range(read, first, &member))
            return false;
        *set = unite(grammar, *set, member);
    }
    if (negated)
        *set = negate(grammar, *set);
    return true;
}

static bool read_choice(reader *read, pt_expression *choice);

static bool read_group(reader *read, pt_expression *group) {
    if (take(read, "?") && !take(read, ":")) {
        if (!(take(read, "P<") || take(read, "<")) || next_is_in(read, "=!"))
            return unsupported(read, "a lookaround, a flag or a back reference");
        while (read->rest.size && !take(read, ">"))
            pt_take_character(&read->rest);
    }
    if (++read->nesting > MAX_NESTING)
        return unsupported(read, "more than 32 nested groups");
    if (!read_choice(read, group))
        return false;
    read->nesting--;
    return take(read, ")") || unsupported(read, "a group with no end");
}

static bool read_atom(reader *read, pt_expression *atom) {
    pt_grammar *grammar = read->grammar;
    class set;
    uint32_t character;
    if (take(read, "("))
        return read_group(read, atom);
    if (next_is_in(read, "^$"))
        return unsupported(read, "an anchor that is not at an end");
    if (next_is_in(read, "*+?{"))
        return unsupported(read, "a misplaced or malformed repetition");
    if (take(read, "."))
        set.surely = pt_set_complement(
            grammar, pt_ranges(grammar, PT_WORDS('\n', '\n', '\r', '\r', 0x2028, 0x2029)));
    else if (take(read, "[") ? !read_class(read, &set) : !read_member(read, &set, &character))
        return false;
    *atom = pt_json_character(grammar, set.surely);
    return true;
}

static bool read_repeat(reader *read, pt_expression *atom) {
    uint32_t min;
    uint32_t max;
    if (!pt_take_repeat(&read->rest, "", &min, &max))
        return true;
    take(read, "?"); // Being lazy changes where a match ends, not whether there is one.
    if (max > 1 && pt_node_of(read->grammar, *atom).shortest == 0)
        return unsupported(read, "a repetition of something that may be empty");
    *atom = pt_repeat(read->grammar, *atom, min, max);
    return true;
}

// Outside groups, any text may stand at an end that has no anchor.
static bool read_choice(reader *read, pt_expression *choice) {
    pt_grammar *grammar = read->grammar;
    bool is_whole = read->nesting == 0;
    pt_expression margin = is_whole ? pt_json_any_text(grammar) : PT_EMPTY;
    size_t choice_start = grammar->list.count;
    do {
        size_t sequence_start = grammar->list.count;
        pt_push(&grammar->list, is_whole && take(read, "^") ? PT_EMPTY : margin);
        for (pt_expression atom; read->rest.size && !next_is_in(read, is_whole ? "|)$" : "|)");) {
            if (!read_atom(read, &atom) || !read_repeat(read, &atom))
                return false;
            pt_push(&grammar->list, atom);
        }
        pt_push(&grammar->list, take(read, "$") ? PT_EMPTY : margin);
        pt_push(&grammar->list, pt_sequence_from(grammar, sequence_start));
    } while (take(read, "|"));
    *choice = pt_choice_from(grammar, choice_start);
    return true;
}

bool pt_pattern_read(pt_grammar *grammar, pt_span pattern, pt_expression *text, pt_error *error) {
    reader read = {.grammar = grammar, .rest = pattern, .error = error};
    if (pattern.size > MAX_PATTERN_BYTES)
        return unsupported(&read, "more than 16384 bytes");
    return read_choice(&read, text) &&
           (read.rest.size == 0 || unsupported(&read, "a misplaced \"$\" or \")\""));
}
