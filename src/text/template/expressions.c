#include "text/template/builtins.h"
#include "text/template/parser.h"

const char *const tpl_special_names[] = {"caller", "kwargs", "varargs"};

enum { NO_OPERATOR, OR, AND, NOT, COMPARISON, SUM, CONCATENATION, PRODUCT, POWER };

static const int precedences[] = {
    [TPL_EQUAL] = COMPARISON,
    [TPL_NOT_EQUAL] = COMPARISON,
    [TPL_LESS] = COMPARISON,
    [TPL_LESS_OR_EQUAL] = COMPARISON,
    [TPL_GREATER] = COMPARISON,
    [TPL_GREATER_OR_EQUAL] = COMPARISON,
    [TPL_IN] = COMPARISON,
    [TPL_NOT_IN] = COMPARISON,
    [TPL_ADD] = SUM,
    [TPL_SUBTRACT] = SUM,
    [TPL_CONCATENATE] = CONCATENATION,
    [TPL_MULTIPLY] = PRODUCT,
    [TPL_DIVIDE] = PRODUCT,
    [TPL_FLOOR_DIVIDE] = PRODUCT,
    [TPL_MODULO] = PRODUCT,
    [TPL_POWER] = POWER,
    [TPL_AND] = AND,
    [TPL_OR] = OR,
};

static bool token_is(const tpl_token *token, const char *text) {
    return token->kind != TPL_TOKEN_TEXT && pt_span_is(token->source, text);
}

bool tpl_is_next(const tpl_parser *parser, const char *text) {
    return token_is(parser->token, text);
}

const tpl_token *tpl_advance(tpl_parser *parser) {
    const tpl_token *token = parser->token;
    parser->run->line = token->line;
    parser->token = token->next;
    return token;
}

bool tpl_accept(tpl_parser *parser, const char *text) {
    return tpl_is_next(parser, text) && tpl_advance(parser);
}

void tpl_unexpected(const tpl_parser *parser, const char *wanted) {
    parser->run->line = parser->token->line;
    if (parser->token->kind == TPL_TOKEN_END)
        tpl_fail(parser->run, "expected %s, but the template ends", wanted);
    tpl_fail(parser->run, "expected %s, not %.*s", wanted,
             PT_SPAN_ARGUMENTS(parser->token->source));
}

void tpl_expect(tpl_parser *parser, const char *text) {
    if (!tpl_accept(parser, text))
        tpl_unexpected(parser, text);
}

tpl_value tpl_expect_word(tpl_parser *parser) {
    if (parser->token->kind != TPL_TOKEN_WORD)
        tpl_unexpected(parser, "a name");
    return tpl_advance(parser)->value;
}

tpl_node *tpl_adopt(tpl_node *parent, tpl_node *child) {
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    return parent;
}

tpl_node *tpl_node_of(tpl_parser *parser, tpl_node_kind kind, tpl_node *child) {
    tpl_node *node = tpl_allocate(parser->run, sizeof *node);
    node->kind = kind;
    node->line = child ? child->line : parser->run->line;
    return tpl_adopt(node, child);
}

tpl_node *tpl_leaf(tpl_parser *parser, tpl_node_kind kind, tpl_value value) {
    tpl_node *node = tpl_node_of(parser, kind, NULL);
    node->value = value;
    return node;
}

static tpl_node *add_step(tpl_parser *parser, tpl_node *node, tpl_node *step) {
    return tpl_adopt(
        node->kind == TPL_NODE_CHAIN ? node : tpl_node_of(parser, TPL_NODE_CHAIN, node), step);
}

// Whether a list has another item before `closer`. It may end in a comma.
static bool has_item(tpl_parser *parser, const tpl_node *list, const char *closer) {
    if (list->first && !tpl_accept(parser, ",")) {
        tpl_expect(parser, closer);
        return false;
    }
    return !tpl_accept(parser, closer);
}

// A list of constants is made once, not each time that a loop comes to it.
static tpl_node *fold(tpl_parser *parser, tpl_node *list) {
    size_t count = 0;
    for (const tpl_node *item = list->first; item; item = item->next, count++)
        if (item->kind != TPL_NODE_CONSTANT)
            return list;
    tpl_value value = tpl_list(parser->run, count);
    tpl_value *items = tpl_items(value);
    for (const tpl_node *item = list->first; item; item = item->next)
        *items++ = item->value;
    return tpl_leaf(parser, TPL_NODE_CONSTANT, value);
}

static tpl_node *parse_word(tpl_parser *parser) {
    if (tpl_accept(parser, "true") || tpl_accept(parser, "True"))
        return tpl_leaf(parser, TPL_NODE_CONSTANT, tpl_boolean(true));
    if (tpl_accept(parser, "false") || tpl_accept(parser, "False"))
        return tpl_leaf(parser, TPL_NODE_CONSTANT, tpl_boolean(false));
    if (tpl_accept(parser, "none") || tpl_accept(parser, "None"))
        return tpl_leaf(parser, TPL_NODE_CONSTANT, TPL_NONE_VALUE);
    for (size_t i = 0; i < TPL_SPECIAL_COUNT; i++)
        parser->mentions[i] += tpl_is_next(parser, tpl_special_names[i]);
    return tpl_leaf(parser, TPL_NODE_NAME, tpl_expect_word(parser));
}

static bool is_string(const tpl_token *token) {
    return token->kind == TPL_TOKEN_LITERAL && token->value.kind == TPL_STRING;
}

static tpl_node *parse_literal(tpl_parser *parser) {
    if (!is_string(parser->token))
        return tpl_leaf(parser, TPL_NODE_CONSTANT, tpl_advance(parser)->value);
    size_t written = tpl_written(parser->run);
    while (is_string(parser->token))
        tpl_write(parser->run, tpl_advance(parser)->value);
    return tpl_leaf(parser, TPL_NODE_CONSTANT, tpl_take(parser->run, written));
}

static tpl_node *parse_primary(tpl_parser *parser) {
    if (parser->token->kind == TPL_TOKEN_WORD)
        return parse_word(parser);
    if (parser->token->kind == TPL_TOKEN_LITERAL)
        return parse_literal(parser);
    if (tpl_accept(parser, "(")) {
        tpl_node *node = tpl_is_next(parser, ")") ? tpl_node_of(parser, TPL_NODE_TUPLE, NULL)
                                                  : tpl_parse_tuple(parser, tpl_parse_expression);
        tpl_expect(parser, ")");
        return node;
    }
    if (tpl_accept(parser, "[")) {
        tpl_node *list = tpl_node_of(parser, TPL_NODE_LIST, NULL);
        while (has_item(parser, list, "]"))
            tpl_adopt(list, tpl_parse_expression(parser));
        return fold(parser, list);
    }
    if (!tpl_accept(parser, "{"))
        tpl_unexpected(parser, "a value");
    tpl_node *dict = tpl_node_of(parser, TPL_NODE_DICT, NULL);
    while (has_item(parser, dict, "}")) {
        tpl_adopt(dict, tpl_parse_expression(parser));
        tpl_expect(parser, ":");
        tpl_adopt(dict, tpl_parse_expression(parser));
    }
    return dict;
}

// After the opening bracket.
static tpl_node *parse_arguments(tpl_parser *parser, tpl_node *call) {
    bool past_positional = false;
    tpl_operator stars = 0;
    while (has_item(parser, call, ")")) {
        tpl_node *wrapper = NULL;
        if (tpl_is_next(parser, "*") || tpl_is_next(parser, "**")) {
            wrapper = tpl_node_of(parser, TPL_NODE_SPREAD, NULL);
            wrapper->operation = token_is(tpl_advance(parser), "*") ? TPL_MULTIPLY : TPL_POWER;
        } else if (token_is(parser->token->next, "=")) {
            wrapper = tpl_leaf(parser, TPL_NODE_KEYWORD, tpl_expect_word(parser));
            tpl_advance(parser);
        }
        bool spreads = wrapper && wrapper->kind == TPL_NODE_SPREAD;
        if (spreads ? wrapper->operation <= stars : wrapper ? stars == TPL_POWER : past_positional)
            tpl_fail(parser->run, "a call's arguments are out of order");
        past_positional = wrapper;
        stars = spreads ? wrapper->operation : stars;
        tpl_node *value = tpl_parse_expression(parser);
        tpl_adopt(call, wrapper ? tpl_adopt(wrapper, value) : value);
    }
    return call;
}

static tpl_node *parse_bound(tpl_parser *parser) {
    return tpl_is_next(parser, ":") || tpl_is_next(parser, "]")
               ? tpl_leaf(parser, TPL_NODE_CONSTANT, TPL_NONE_VALUE)
               : tpl_parse_expression(parser);
}

static tpl_node *parse_subscript(tpl_parser *parser) {
    if (tpl_is_next(parser, "]"))
        tpl_unexpected(parser, "a value");
    tpl_node *step = tpl_node_of(parser, TPL_NODE_ITEM, parse_bound(parser));
    if (tpl_accept(parser, ":")) {
        step->kind = TPL_NODE_SLICE;
        tpl_adopt(step, parse_bound(parser));
        tpl_accept(parser, ":");
        tpl_adopt(step, parse_bound(parser));
    }
    tpl_expect(parser, "]");
    return step;
}

static tpl_node *parse_call(tpl_parser *parser) {
    return parse_arguments(parser, tpl_node_of(parser, TPL_NODE_CALL, NULL));
}

static tpl_node *parse_postfixes(tpl_parser *parser, tpl_node *node) {
    for (;;) {
        tpl_node *step;
        if (tpl_accept(parser, "["))
            step = parse_subscript(parser);
        else if (tpl_accept(parser, "("))
            step = parse_call(parser);
        else if (!tpl_accept(parser, "."))
            return node;
        else if (parser->token->value.kind == TPL_INTEGER)
            step = tpl_node_of(parser, TPL_NODE_ITEM, parse_literal(parser));
        else
            step = tpl_leaf(parser, TPL_NODE_ATTRIBUTE, tpl_expect_word(parser));
        node = add_step(parser, node, step);
    }
}

tpl_node *tpl_parse_filter(tpl_parser *parser, tpl_node *input) {
    tpl_node *filter = tpl_leaf(parser, TPL_NODE_FILTER, tpl_expect_word(parser));
    filter->builtin = tpl_find_filter(tpl_span(filter->value));
    return add_step(parser, input,
                    tpl_accept(parser, "(") ? parse_arguments(parser, filter) : filter);
}

// As in `x is divisibleby 3`.
static bool has_bare_argument(const tpl_parser *parser) {
    if (parser->token->kind == TPL_TOKEN_WORD)
        return !tpl_is_next(parser, "else") && !tpl_is_next(parser, "or") &&
               !tpl_is_next(parser, "and");
    return parser->token->kind == TPL_TOKEN_LITERAL || tpl_is_next(parser, "[") ||
           tpl_is_next(parser, "{");
}

static tpl_node *parse_test(tpl_parser *parser, tpl_node *input) {
    bool negated = tpl_accept(parser, "not");
    tpl_node *test = tpl_leaf(parser, TPL_NODE_TEST, tpl_expect_word(parser));
    test->builtin = tpl_find_test(tpl_span(test->value));
    if (tpl_accept(parser, "("))
        parse_arguments(parser, test);
    else if (has_bare_argument(parser))
        tpl_adopt(test, parse_postfixes(parser, parse_primary(parser)));
    input = add_step(parser, input, test);
    return negated ? add_step(parser, input, tpl_node_of(parser, TPL_NODE_NOT, NULL)) : input;
}

static tpl_node *parse_signed(tpl_parser *parser) {
    tpl_descend(parser->run);
    tpl_node *node;
    if (tpl_is_next(parser, "-") || tpl_is_next(parser, "+")) {
        tpl_operator operation = token_is(tpl_advance(parser), "-") ? TPL_SUBTRACT : TPL_ADD;
        tpl_node *sign = tpl_node_of(parser, TPL_NODE_SIGN, NULL);
        sign->operation = operation;
        node = add_step(parser, parse_signed(parser), sign);
    } else {
        node = parse_postfixes(parser, parse_primary(parser));
    }
    tpl_ascend(parser->run);
    return node;
}

static tpl_node *parse_filtered(tpl_parser *parser) {
    for (tpl_node *node = parse_signed(parser);;) {
        if (tpl_accept(parser, "|"))
            node = tpl_parse_filter(parser, node);
        else if (tpl_accept(parser, "is"))
            node = parse_test(parser, node);
        else if (tpl_accept(parser, "("))
            node = add_step(parser, node, parse_call(parser));
        else
            return node;
    }
}

// The next operator, if it binds at least as tightly as `lowest`; otherwise NULL.
static tpl_node *accept_operator(tpl_parser *parser, int lowest) {
    bool is_not_in = tpl_is_next(parser, "not") && token_is(parser->token->next, "in");
    for (tpl_operator operation = 0; operation <= TPL_OR; operation++) {
        if (precedences[operation] < lowest ||
            !(operation == TPL_NOT_IN ? is_not_in && tpl_advance(parser)
                                      : tpl_is_next(parser, tpl_operator_names[operation])))
            continue;
        tpl_advance(parser);
        tpl_node *step = tpl_node_of(parser, TPL_NODE_OPERATOR, NULL);
        step->operation = operation;
        return step;
    }
    return NULL;
}

// All of Jinja's operators group to the left, even **.
static tpl_node *parse_operators(tpl_parser *parser, int lowest) {
    tpl_descend(parser->run);
    tpl_node *node;
    if (lowest <= NOT && tpl_accept(parser, "not")) {
        node = parse_operators(parser, NOT);
        node = add_step(parser, node, tpl_node_of(parser, TPL_NODE_NOT, NULL));
    } else {
        node = parse_filtered(parser);
    }
    tpl_node *comparison = NULL;
    for (tpl_node *step; (step = accept_operator(parser, lowest));) {
        int precedence = precedences[step->operation];
        tpl_adopt(step, parse_operators(parser, precedence + 1));
        if (precedence != COMPARISON) {
            node = add_step(parser, node, step);
        } else if (comparison) {
            tpl_adopt(comparison, step);
        } else {
            comparison = tpl_node_of(parser, TPL_NODE_COMPARISON, step);
            node = add_step(parser, node, comparison);
        }
    }
    tpl_ascend(parser->run);
    return node;
}

tpl_node *tpl_parse_operations(tpl_parser *parser) {
    return parse_operators(parser, OR);
}

tpl_node *tpl_parse_expression(tpl_parser *parser) {
    tpl_descend(parser->run);
    tpl_node *node = tpl_parse_operations(parser);
    while (tpl_accept(parser, "if")) {
        node =
            tpl_adopt(tpl_node_of(parser, TPL_NODE_CONDITION, tpl_parse_operations(parser)), node);
        tpl_adopt(node, tpl_accept(parser, "else") ? tpl_parse_expression(parser)
                                                   : tpl_leaf(parser, TPL_NODE_CONSTANT,
                                                              tpl_undefined(pt_span_of("else"))));
    }
    tpl_ascend(parser->run);
    return node;
}

tpl_node *tpl_parse_tuple(tpl_parser *parser, tpl_node *(*parse_item)(tpl_parser *)) {
    tpl_node *first = parse_item(parser);
    if (!tpl_is_next(parser, ","))
        return first;
    tpl_node *tuple = tpl_node_of(parser, TPL_NODE_TUPLE, first);
    while (tpl_accept(parser, ",") && !tpl_is_next(parser, ")") && !tpl_is_next(parser, "}}") &&
           !tpl_is_next(parser, "%}"))
        tpl_adopt(tuple, parse_item(parser));
    return tuple;
}
