#include <ctype.h>
#include <stdlib.h>

#include "text/grammar/characters.h"
#include "text/grammar/gbnf.h"

enum { MAX_NESTING = 64 };

typedef struct reader {
    pt_grammar *grammar;
    pt_span text;
    pt_span rest;
    size_t nesting;
    pt_error *error;
} reader;

static bool expected(const reader *read, const char *what) {
    size_t line = 1;
    for (const char *at = read->text.data; at < read->rest.data; at++)
        line += *at == '\n';
    return PT_REFUSE(read->error, PT_CAUSE_REQUEST, "line %zu of the grammar: expected %s", line,
                     what);
}

static bool next_is_in(const reader *read, const char *bytes) {
    return pt_starts_with_any(read->rest, bytes);
}

static char take_byte(reader *read) {
    read->rest.size--;
    return *read->rest.data++;
}

// A line ends a rule, but not inside a group, nor after "::=" or "|".
static void skip_space(reader *read, bool across_lines) {
    while (next_is_in(read, across_lines || read->nesting ? " \t#\r\n" : " \t#"))
        if (take_byte(read) == '#')
            while (read->rest.size && !next_is_in(read, "\r\n"))
                take_byte(read);
}

static bool take_symbol(reader *read, const char *symbol, bool across_lines) {
    bool taken = pt_take_text(&read->rest, symbol);
    if (taken)
        skip_space(read, across_lines);
    return taken;
}

static bool next_is_name(const reader *read) {
    return read->rest.size && (isalnum((uint8_t)read->rest.data[0]) || read->rest.data[0] == '-');
}

static pt_expression read_name(reader *read) {
    size_t start = read->grammar->list.count;
    while (next_is_name(read))
        pt_push(&read->grammar->list, (uint8_t)take_byte(read));
    return pt_rule_from(read->grammar, start);
}

static uint32_t take_escape(reader *read) {
    if (!next_is_in(read, "xuUtrn\\\"[]-"))
        return PT_NO_CHARACTER;
    char letter = take_byte(read);
    if (strchr("xuU", letter))
        return pt_take_hex(&read->rest, letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    return letter == 't' ? '\t' : letter == 'r' ? '\r' : letter == 'n' ? '\n' : (uint8_t)letter;
}

static bool read_character(reader *read, uint32_t *character) {
    bool escaped = pt_take_text(&read->rest, "\\");
    *character = escaped ? take_escape(read) : pt_take_character(&read->rest);
    return *character != PT_NO_CHARACTER ||
           expected(read, escaped           ? "a known escape"
                          : read->rest.size ? "UTF-8"
                                            : "the end of a literal or class");
}

static bool read_literal(reader *read, pt_expression *literal) {
    pt_grammar *grammar = read->grammar;
    size_t start = grammar->list.count;
    for (uint32_t character; !pt_take_text(&read->rest, "\"");) {
        if (!read_character(read, &character))
            return false;
        pt_expression set = pt_range(grammar, character, character);
        pt_push(&grammar->list, character < 0x80 ? set : pt_set_as_utf8(grammar, set));
    }
    *literal = pt_sequence_from(grammar, start);
    return true;
}

static bool read_class(reader *read, pt_expression *class) {
    pt_grammar *grammar = read->grammar;
    size_t start = grammar->list.count;
    bool negated = pt_take_text(&read->rest, "^");
    for (uint32_t first, last; !pt_take_text(&read->rest, "]");) {
        if (!read_character(read, &first))
            return false;
        last = first;
        pt_span ahead = read->rest;
        if (!pt_take_text(&ahead, "-]") && pt_take_text(&read->rest, "-") &&
            !read_character(read, &last))
            return false;
        pt_push_all(&grammar->list, PT_WORDS(first, last));
    }
    pt_expression set = pt_ranges_from(grammar, start);
    *class = pt_set_as_utf8(grammar, negated ? pt_set_complement(grammar, set) : set);
    return true;
}

static bool read_choice(reader *read, pt_expression *choice);

static bool read_group(reader *read, pt_expression *group) {
    if (++read->nesting > MAX_NESTING)
        return expected(read, "at most 64 nested groups");
    skip_space(read, true);
    if (!read_choice(read, group))
        return false;
    read->nesting--;
    return pt_take_text(&read->rest, ")") || expected(read, "\")\"");
}

static bool read_item(reader *read, pt_expression *item) {
    if (next_is_name(read)) {
        *item = read_name(read);
        return true;
    }
    switch (take_byte(read)) {
    case '"':
        return read_literal(read, item);
    case '[':
        return read_class(read, item);
    case '(':
        return read_group(read, item);
    default:
        *item = pt_set_as_utf8(read->grammar, pt_range(read->grammar, 0, PT_LAST_CHARACTER));
        return true;
    }
}

static bool read_repeats(reader *read, pt_expression *item) {
    for (skip_space(read, false); next_is_in(read, "*+?{"); skip_space(read, false)) {
        uint32_t min;
        uint32_t max;
        if (!pt_take_repeat(&read->rest, " \t", &min, &max))
            return expected(read, "{m}, {m,} or {m,n}, with m <= n <= 1000000");
        *item = pt_repeat(read->grammar, *item, min, max);
    }
    return true;
}

static bool read_choice(reader *read, pt_expression *choice) {
    pt_word_stack *list = &read->grammar->list;
    size_t choice_start = list->count;
    do {
        size_t sequence_start = list->count;
        for (pt_expression item; next_is_name(read) || next_is_in(read, "\"[(.");) {
            if (!read_item(read, &item) || !read_repeats(read, &item))
                return false;
            pt_push(list, item);
        }
        pt_push(list, pt_sequence_from(read->grammar, sequence_start));
    } while (take_symbol(read, "|", true));
    *choice = pt_choice_from(read->grammar, choice_start);
    return true;
}

static bool refuse_rule(const reader *read, pt_expression rule, const char *fault) {
    pt_words key = pt_node_of(read->grammar, rule).key;
    char name[80] = "";
    for (size_t i = 0; i < key.count && i + 1 < sizeof name; i++)
        name[i] = (char)key.items[i];
    return PT_REFUSE(read->error, PT_CAUSE_REQUEST, "the grammar's rule \"%s\" %s", name, fault);
}

static bool read_rule(reader *read) {
    if (!next_is_name(read))
        return expected(read, "a rule's name");
    pt_expression rule = read_name(read);
    pt_expression definition;
    skip_space(read, false);
    if (!take_symbol(read, "::=", true))
        return expected(read, "\"::=\"");
    if (!read_choice(read, &definition) || !pt_grammar_check(read->grammar, read->error))
        return false;
    if (read->rest.size && !next_is_in(read, "\r\n"))
        return expected(read, "a literal, class, name or group, or the end of the line");
    if (pt_node_of(read->grammar, rule).items[0] != PT_UNDEFINED)
        return refuse_rule(read, rule, "is defined twice");
    pt_define(read->grammar, rule, definition);
    return true;
}

// `flags` is NULL to check only that the rules are defined.
static bool check_rules(const reader *read, const uint8_t *flags) {
    // From the last, since a rule that leads to a fault mostly comes before the one that has it.
    for (pt_expression rule = (pt_expression)pt_grammar_size(read->grammar); rule-- > 0;) {
        pt_node node = pt_node_of(read->grammar, rule);
        if (flags && node.max == PT_UNBOUNDED && flags[node.items[0]] & PT_MAY_BE_EMPTY)
            return PT_REFUSE(read->error, PT_CAUSE_REQUEST,
                             "the grammar repeats without end something that may be empty");
        if (node.kind != PT_RULE)
            continue;
        if (node.items[0] == PT_UNDEFINED)
            return refuse_rule(read, rule, "is not defined");
        if (flags && !(flags[rule] & PT_ADVANCES))
            return refuse_rule(read, rule, "leads to left recursion");
        if (flags && !(flags[rule] & PT_ENDS))
            return refuse_rule(read, rule, "matches no text");
    }
    return true;
}

bool pt_gbnf_read(pt_grammar *grammar, pt_span text, pt_expression *root, pt_error *error) {
    if (text.size > PT_MAX_GBNF_BYTES)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the grammar has %zu bytes; the limit is %d",
                         text.size, PT_MAX_GBNF_BYTES);
    reader read = {.grammar = grammar, .text = text, .rest = pt_span_of("root"), .error = error};
    *root = read_name(&read);
    read.rest = text;
    pt_take_text(&read.rest, "\uFEFF");
    for (skip_space(&read, true); read.rest.size; skip_space(&read, true))
        if (!read_rule(&read))
            return false;
    uint8_t *flags = check_rules(&read, NULL) ? pt_grammar_analyze(grammar, error) : NULL;
    bool sound = flags && check_rules(&read, flags);
    free(flags);
    return sound;
}
