#include "text/grammar/expression.h"

#include <stdlib.h>

enum { MAX_WORDS = 20 * PT_MAX_EXPRESSIONS, MAX_WORK = 40000000 };

// A node's key is its kind, then its items, then a repeat's counts.
enum { NOTE_SHORTEST, NOTE_LONGEST, NOTE_DEFINITION, NOTE_COUNT };

pt_node pt_node_of(const pt_grammar *grammar, pt_expression expression) {
    pt_words key = pt_interned_key(&grammar->nodes, expression);
    const uint32_t *notes = pt_interned_notes(&grammar->nodes, expression);
    pt_node node = {.kind = key.items[0],
                    .items = key.items + 1,
                    .count = key.count - 1,
                    .shortest = notes[NOTE_SHORTEST],
                    .longest = notes[NOTE_LONGEST]};
    if (node.kind == PT_REPEAT) {
        node.count = 1;
        node.min = node.items[1];
        node.max = node.items[2];
    } else if (node.kind == PT_RULE) {
        node.key = (pt_words){node.items, node.count};
        node.items = &notes[NOTE_DEFINITION];
        node.count = 1;
    }
    return node;
}

static void measure(const pt_grammar *grammar, pt_node node, uint32_t *notes) {
    bool is_one = node.kind == PT_RANGES || node.kind == PT_ESCAPE;
    uint64_t shortest = node.kind == PT_CHOICE ? PT_UNBOUNDED : is_one;
    uint64_t longest = node.kind == PT_RULE ? PT_UNBOUNDED : is_one;
    for (size_t i = 0; !is_one && node.kind != PT_RULE && i < node.count; i++) {
        pt_node item = pt_node_of(grammar, node.items[i]);
        if (node.kind == PT_CHOICE) {
            shortest = pt_min(shortest, item.shortest);
            longest = pt_max(longest, item.longest);
        } else {
            shortest += (uint64_t)item.shortest * (node.kind == PT_REPEAT ? node.min : 1);
            longest += (uint64_t)item.longest * (node.kind == PT_REPEAT ? node.max : 1);
        }
    }
    notes[NOTE_SHORTEST] = (uint32_t)pt_min(shortest, PT_UNBOUNDED);
    notes[NOTE_LONGEST] = (uint32_t)pt_min(longest, PT_UNBOUNDED);
    notes[NOTE_DEFINITION] = PT_UNDEFINED;
}

static pt_expression make_from(pt_grammar *grammar, pt_expression_kind kind, size_t start) {
    pt_push(&grammar->list, 0);
    pt_words key = pt_pop_from(&grammar->list, start);
    grammar->work += key.count;
    if (pt_grammar_is_full(grammar))
        return PT_NOTHING;
    memmove(grammar->list.items + start + 1, key.items, (key.count - 1) * sizeof *key.items);
    grammar->list.items[start] = kind;
    size_t known = pt_grammar_size(grammar);
    pt_expression made = pt_intern(&grammar->nodes, key);
    if (made == known)
        measure(grammar, pt_node_of(grammar, made), pt_interned_notes(&grammar->nodes, made));
    return made;
}

static size_t list(pt_grammar *grammar, pt_words items) {
    size_t start = grammar->list.count;
    pt_push_all(&grammar->list, items);
    return start;
}

bool pt_grammar_open(pt_grammar *grammar, pt_error *error) {
    if (!pt_interner_open(&grammar->nodes, PT_MAX_EXPRESSIONS, MAX_WORDS, NOTE_COUNT, error) ||
        !pt_word_stack_open(&grammar->list, MAX_WORDS, error))
        return false;
    make_from(grammar, PT_RANGES, 0);   // PT_NOTHING
    make_from(grammar, PT_SEQUENCE, 0); // PT_EMPTY
    return true;
}

void pt_grammar_close(pt_grammar *grammar) {
    pt_interner_close(&grammar->nodes);
    pt_word_stack_close(&grammar->list);
}

bool pt_grammar_is_full(const pt_grammar *grammar) {
    return grammar->nodes.full || grammar->list.full || grammar->work > MAX_WORK;
}

bool pt_grammar_check(const pt_grammar *grammar, pt_error *error) {
    return !pt_grammar_is_full(grammar) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "the grammar is too large; the limits are %d expressions, %d MB and %d steps",
                     PT_MAX_EXPRESSIONS, MAX_WORDS / (1000000 / (int)sizeof(uint32_t)), MAX_WORK);
}

static int compare_ranges(const void *a, const void *b) {
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

pt_expression pt_ranges_from(pt_grammar *grammar, size_t start) {
    pt_word_stack *merged = &grammar->list;
    pt_words pairs = pt_pop_from(merged, start);
    qsort(merged->items + start, pairs.count / 2, 2 * sizeof *pairs.items, compare_ranges);
    for (size_t i = 0; i + 1 < pairs.count; i += 2) {
        uint32_t first = pairs.items[i];
        uint32_t last = pairs.items[i + 1];
        if (first > last)
            continue;
        if (merged->count > start && first <= merged->items[merged->count - 1] + 1)
            merged->items[merged->count - 1] = pt_max(merged->items[merged->count - 1], last);
        else
            pt_push_all(merged, PT_WORDS(first, last));
    }
    return make_from(grammar, PT_RANGES, start);
}

// `neutral` is the item that changes nothing.
static pt_expression join_from(pt_grammar *grammar, pt_expression_kind kind, pt_expression neutral,
                               size_t start) {
    pt_words items = pt_pop_from(&grammar->list, start);
    for (size_t i = 0; i < items.count; i++)
        if (items.items[i] != neutral)
            pt_push(&grammar->list, items.items[i]);
    if (grammar->list.count > start + 1)
        return make_from(grammar, kind, start);
    return pt_pop_from(&grammar->list, start).count ? items.items[0] : neutral;
}

pt_expression pt_sequence_from(pt_grammar *grammar, size_t start) {
    for (size_t i = start; i < grammar->list.count; i++)
        if (grammar->list.items[i] == PT_NOTHING) {
            grammar->list.count = start;
            return PT_NOTHING;
        }
    return join_from(grammar, PT_SEQUENCE, PT_EMPTY, start);
}

pt_expression pt_choice_from(pt_grammar *grammar, size_t start) {
    pt_make_set_from(&grammar->list, start);
    return join_from(grammar, PT_CHOICE, PT_NOTHING, start);
}

pt_expression pt_ranges(pt_grammar *grammar, pt_words pairs) {
    return pt_ranges_from(grammar, list(grammar, pairs));
}

pt_expression pt_sequence(pt_grammar *grammar, pt_words items) {
    return pt_sequence_from(grammar, list(grammar, items));
}

pt_expression pt_choice(pt_grammar *grammar, pt_words items) {
    return pt_choice_from(grammar, list(grammar, items));
}

pt_expression pt_repeat(pt_grammar *grammar, pt_expression item, uint32_t min, uint32_t max) {
    if (min > max || (item == PT_NOTHING && min > 0))
        return PT_NOTHING;
    if (max == 0 || item == PT_NOTHING || item == PT_EMPTY)
        return PT_EMPTY;
    if (min == 1 && max == 1)
        return item;
    return make_from(grammar, PT_REPEAT, list(grammar, PT_WORDS(item, min, max)));
}

pt_expression pt_escape(pt_grammar *grammar, pt_expression spelling) {
    if (pt_node_of(grammar, spelling).kind == PT_RANGES)
        return spelling;
    return make_from(grammar, PT_ESCAPE, list(grammar, PT_WORDS(spelling)));
}

pt_expression pt_literal(pt_grammar *grammar, const char *text) {
    size_t start = grammar->list.count;
    for (; *text; text++)
        pt_push(&grammar->list, pt_range(grammar, (uint8_t)*text, (uint8_t)*text));
    return pt_sequence_from(grammar, start);
}

pt_expression pt_rule_from(pt_grammar *grammar, size_t start) {
    return make_from(grammar, PT_RULE, start);
}

void pt_define(pt_grammar *grammar, pt_expression rule, pt_expression item) {
    pt_interned_notes(&grammar->nodes, rule)[NOTE_DEFINITION] = item;
}
