// What the parser of statements takes from the parser of expressions.
#pragma once

#include "text/template/syntax.h"

typedef struct tpl_parser {
    tpl_run *run;
    const tpl_token *token;
    bool in_loop;
    size_t mentions[TPL_SPECIAL_COUNT]; // So far.
} tpl_parser;

extern const char *const tpl_special_names[TPL_SPECIAL_COUNT];

// Each takes the text of a word or a symbol.
bool tpl_is_next(const tpl_parser *parser, const char *text);
bool tpl_accept(tpl_parser *parser, const char *text);
void tpl_expect(tpl_parser *parser, const char *text);

tpl_value tpl_expect_word(tpl_parser *parser);
const tpl_token *tpl_advance(tpl_parser *parser);
_Noreturn void tpl_unexpected(const tpl_parser *parser, const char *wanted);

// `child` may be NULL.
tpl_node *tpl_node_of(tpl_parser *parser, tpl_node_kind kind, tpl_node *child);
tpl_node *tpl_leaf(tpl_parser *parser, tpl_node_kind kind, tpl_value value);

// Returns `parent`.
tpl_node *tpl_adopt(tpl_node *parent, tpl_node *child);

// With its `if` and `else`, or without.
tpl_node *tpl_parse_expression(tpl_parser *parser);
tpl_node *tpl_parse_operations(tpl_parser *parser);

// One item, or a tuple if there is a comma.
tpl_node *tpl_parse_tuple(tpl_parser *parser, tpl_node *(*parse_item)(tpl_parser *));

// Applies a filter, which follows its bar, to `input`.
tpl_node *tpl_parse_filter(tpl_parser *parser, tpl_node *input);
