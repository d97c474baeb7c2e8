// Counts a pattern's characters by unrolling it: a rule stands for what is left of the pattern,
// with what is left of the counts. That stops wherever the rest fits the counts by itself.
#include "text/grammar/pattern.h"

// A rule's key. The mark is 0, to tell it from the rules of a schema's own.
enum { MARK, HEAD, TAIL, MIN, MAX };

static pt_expression then(pt_grammar *grammar, pt_expression head, pt_expression tail) {
    return pt_sequence(grammar, PT_WORDS(head, tail));
}

static pt_expression limited(pt_grammar *grammar, pt_expression head, pt_expression tail,
                             uint32_t min, uint32_t max) {
    pt_expression whole = then(grammar, head, tail);
    pt_node node = pt_node_of(grammar, whole);
    if (whole == PT_NOTHING || min > max || node.shortest > max || node.longest < min)
        return PT_NOTHING;
    if (node.shortest >= min && node.longest <= max)
        return whole;
    size_t start = grammar->list.count;
    pt_push_all(&grammar->list, PT_WORDS(0, head, tail, node.shortest < min ? min : 0,
                                         node.longest > max ? max : PT_UNBOUNDED));
    return pt_rule_from(grammar, start);
}

static pt_expression unroll_repeat(pt_grammar *grammar, pt_node head, const uint32_t *key) {
    pt_expression item = head.items[0];
    pt_node each = pt_node_of(grammar, item);
    pt_node tail = pt_node_of(grammar, key[TAIL]);
    if (each.shortest == each.longest && tail.shortest == tail.longest) { // Only its count varies.
        size_t min = pt_divide_up(pt_count_less(key[MIN], tail.longest), each.longest);
        size_t max = key[MAX] == PT_UNBOUNDED ? key[MAX] : (key[MAX] - tail.longest) / each.longest;
        pt_expression fitted =
            pt_repeat(grammar, item, pt_max(head.min, min), pt_min(head.max, max));
        return then(grammar, fitted, key[TAIL]);
    }
    // A count that cannot be reached is as good as none, and makes fewer rules.
    uint32_t max = each.shortest > 0 && head.max >= key[MAX] ? PT_UNBOUNDED : head.max;
    pt_expression more =
        pt_repeat(grammar, item, pt_count_less(head.min, 1), pt_count_less(max, 1));
    pt_expression again =
        limited(grammar, item, then(grammar, more, key[TAIL]), key[MIN], key[MAX]);
    if (head.min > 0)
        return again;
    return pt_choice(grammar,
                     PT_WORDS(again, limited(grammar, key[TAIL], PT_EMPTY, key[MIN], key[MAX])));
}

static pt_expression unroll(pt_grammar *grammar, const uint32_t *key) {
    pt_node head = pt_node_of(grammar, key[HEAD]);
    if (head.shortest == head.longest)
        return then(grammar, key[HEAD],
                    limited(grammar, key[TAIL], PT_EMPTY, pt_count_less(key[MIN], head.longest),
                            pt_count_less(key[MAX], head.longest)));
    if (head.kind == PT_REPEAT)
        return unroll_repeat(grammar, head, key);
    if (head.kind == PT_SEQUENCE) {
        pt_expression rest = pt_sequence(grammar, (pt_words){head.items + 1, head.count - 1});
        return limited(grammar, head.items[0], then(grammar, rest, key[TAIL]), key[MIN], key[MAX]);
    }
    size_t start = grammar->list.count;
    for (size_t i = 0; i < head.count; i++)
        pt_push(&grammar->list, limited(grammar, head.items[i], key[TAIL], key[MIN], key[MAX]));
    return pt_choice_from(grammar, start);
}

pt_expression pt_pattern_with_length(pt_grammar *grammar, pt_expression text, uint32_t min,
                                     uint32_t max) {
    pt_expression rule = (pt_expression)pt_grammar_size(grammar);
    pt_expression whole = limited(grammar, text, PT_EMPTY, min, max);
    for (; rule < pt_grammar_size(grammar) && !pt_grammar_is_full(grammar); rule++) {
        pt_node node = pt_node_of(grammar, rule);
        if (node.kind == PT_RULE)
            pt_define(grammar, rule, unroll(grammar, node.key.items));
    }
    return whole;
}
