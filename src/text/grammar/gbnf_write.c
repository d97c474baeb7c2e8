// What is written also suits llama.cpp. It mishandles a negated class on a token that splits a
// character, and a count of 2000 or more, so neither is used.
#include <stdlib.h>

#include "text/grammar/characters.h"
#include "text/grammar/gbnf.h"
#include "text/grammar/schema.h"

enum { MAX_COUNT = 1999, BLOCK = 1000 };

typedef struct writer {
    const pt_grammar *grammar;
    const uint8_t *flags;
    const char *name;
    pt_buffer *text;
    uint32_t *numbers;    // Of each expression's rule, or 0.
    pt_expression *rules; // By number.
    uint32_t rule_count;
} writer;

static void add_character(pt_buffer *text, uint32_t character, const char *special) {
    if (character > 0xffff)
        pt_buffer_print(text, "\\U%08X", character);
    else if (character > '~')
        pt_buffer_print(text, "\\u%04X", character);
    else if (character < ' ' || strchr(special, (int)character))
        pt_buffer_print(text, "\\x%02X", character);
    else
        pt_buffer_add(text, (pt_span){&(char){(char)character}, 1});
}

static void add_quoted(pt_buffer *text, uint32_t character) {
    if (character == '"' || character == '\\')
        pt_buffer_add_text(text, "\\");
    add_character(text, character, "");
}

void pt_grammar_add_literal(pt_buffer *grammar, pt_span text) {
    pt_buffer_add_text(grammar, "\"");
    for (uint32_t character; (character = pt_take_character(&text)) != PT_NO_CHARACTER;)
        add_quoted(grammar, character);
    pt_buffer_add(grammar, text); // What is not UTF-8 is left for the grammar's reader to refuse.
    pt_buffer_add_text(grammar, "\"");
}

static pt_expression unwrap(const writer *write, pt_expression expression) {
    pt_node node = pt_node_of(write->grammar, expression);
    for (; node.kind == PT_RULE || node.kind == PT_ESCAPE;
         node = pt_node_of(write->grammar, expression))
        expression = node.items[0];
    return expression;
}

static void add_name(writer *write, pt_expression expression) {
    if (!write->numbers[expression]) {
        write->numbers[expression] = ++write->rule_count;
        write->rules[write->rule_count] = expression;
    }
    pt_buffer_print(write->text, " %s-%u", write->name, write->numbers[expression]);
}

static void add_set(const writer *write, pt_node set) {
    pt_buffer *text = write->text;
    if (set.count == 2 && set.items[0] == set.items[1]) {
        if (text->size && text->data[text->size - 1] == '"') // It joins the literal before it.
            pt_buffer_cut(text, text->size - 1);
        else
            pt_buffer_add_text(text, " \"");
        add_quoted(text, set.items[0]);
        pt_buffer_add_text(text, "\"");
        return;
    }
    pt_buffer_add_text(text, " [");
    for (size_t i = 0; i < set.count; i++)
        if (i % 2 == 0 || set.items[i] != set.items[i - 1]) {
            pt_buffer_add_text(text, i % 2 ? "-" : "");
            add_character(text, set.items[i], "[]\\^-");
        }
    pt_buffer_add_text(text, "]");
}

static void add_repeat(writer *write, pt_expression item, uint32_t min, uint32_t max) {
    pt_node node = pt_node_of(write->grammar, item);
    if (max == 0)
        return;
    if (node.kind == PT_RANGES && (node.count > 2 || node.items[0] != node.items[1]))
        add_set(write, node);
    else
        add_name(write, item);
    if (max == PT_UNBOUNDED)
        pt_buffer_print(write->text, "{%u,}", min);
    else
        pt_buffer_print(write->text, "{%u,%u}", min, max);
}

static bool is_long_repeat(pt_node node) {
    return (node.max == PT_UNBOUNDED ? node.min : node.max) > MAX_COUNT;
}

// Counts in blocks, in such a way that each text has one reading. It adds the rule for a block.
static void add_long_repeat(writer *write, pt_node node, uint32_t number) {
    pt_buffer *text = write->text;
    const char *name = write->name;
    pt_expression item = unwrap(write, node.items[0]);
    uint32_t spare = node.max - node.min;
    if (node.min >= BLOCK)
        pt_buffer_print(text, " %s-%u-block{%u}", name, number, node.min / BLOCK);
    add_repeat(write, item, node.min % BLOCK, node.min % BLOCK);
    if (node.max == PT_UNBOUNDED || spare < BLOCK) {
        add_repeat(write, item, 0, node.max == PT_UNBOUNDED ? node.max : spare);
    } else {
        pt_buffer_print(text, " (%s-%u-block{0,%u}", name, number, spare / BLOCK - 1);
        add_repeat(write, item, 0, BLOCK - 1);
        pt_buffer_print(text, " | %s-%u-block{%u}", name, number, spare / BLOCK);
        add_repeat(write, item, 0, spare % BLOCK);
        pt_buffer_add_text(text, ")");
    }
    pt_buffer_print(text, "\n%s-%u-block ::=", name, number);
    add_repeat(write, item, BLOCK, BLOCK);
}

// `levels` of sequences are written in place. The ones below get rules.
static void add_item(writer *write, pt_expression expression, unsigned levels) {
    expression = unwrap(write, expression);
    pt_node node = pt_node_of(write->grammar, expression);
    if (expression == PT_EMPTY ||
        (node.kind == PT_REPEAT && !(write->flags[*node.items] & PT_ENDS)))
        pt_buffer_add_text(write->text, " \"\"");
    else if (node.kind == PT_RANGES)
        add_set(write, node);
    else if (node.kind == PT_REPEAT && !is_long_repeat(node))
        add_repeat(write, unwrap(write, node.items[0]), node.min, node.max);
    else if (node.kind == PT_SEQUENCE && levels > 0 && write->text->size <= PT_MAX_GBNF_BYTES)
        for (size_t i = 0; i < node.count; i++)
            add_item(write, node.items[i], levels - 1);
    else
        add_name(write, expression);
}

static void add_rule(writer *write, uint32_t number) {
    pt_node node = pt_node_of(write->grammar, write->rules[number]);
    pt_buffer_print(write->text, "%s-%u ::=", write->name, number);
    if (node.kind == PT_CHOICE) {
        const char *separator = "";
        for (size_t i = 0; i < node.count; i++)
            if (write->flags[node.items[i]] & PT_ENDS) {
                pt_buffer_add_text(write->text, separator);
                add_item(write, node.items[i], 1);
                separator = " |";
            }
    } else if (is_long_repeat(node) && write->flags[*node.items] & PT_ENDS) {
        add_long_repeat(write, node, number);
    } else {
        add_item(write, write->rules[number], 1);
    }
    pt_buffer_add_text(write->text, "\n");
}

bool pt_gbnf_write(const pt_grammar *grammar, const uint8_t *flags, pt_expression root,
                   const char *name, pt_buffer *text, pt_error *error) {
    writer write = {
        .grammar = grammar,
        .flags = flags,
        .name = name,
        .text = text,
        .numbers = pt_allocate(pt_grammar_size(grammar), sizeof *write.numbers, error),
        .rules = pt_allocate(pt_grammar_size(grammar) + 1, sizeof *write.rules, error),
    };
    bool allocated = write.numbers && write.rules;
    if (allocated) {
        pt_buffer_print(text, "%s ::=", name);
        add_name(&write, unwrap(&write, root));
        pt_buffer_add_text(text, "\n");
        for (uint32_t number = 1; number <= write.rule_count && text->size <= PT_MAX_GBNF_BYTES;)
            add_rule(&write, number++);
    }
    free(write.numbers);
    free(write.rules);
    return allocated && pt_buffer_check(text, error) &&
           (text->size <= PT_MAX_GBNF_BYTES ||
            PT_REFUSE(error, PT_CAUSE_REQUEST, "the grammar is too large; the limit is %d bytes",
                      PT_MAX_GBNF_BYTES));
}
