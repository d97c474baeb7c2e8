#include "text/template/parser.h"

static tpl_node *parse_statement(tpl_parser *parser);

static bool ends_block(const tpl_token *word) {
    return word->kind == TPL_TOKEN_WORD &&
           (strncmp(word->source.data, "end", 3) == 0 || pt_span_is(word->source, "else") ||
            pt_span_is(word->source, "elif"));
}

// Up to the end of the template, or a tag that ends a block.
static tpl_node *parse_block(tpl_parser *parser) {
    tpl_descend(parser->run);
    tpl_node *block = tpl_node_of(parser, TPL_NODE_BLOCK, NULL);
    for (;;) {
        if (parser->token->kind == TPL_TOKEN_TEXT) {
            tpl_node *text = tpl_leaf(parser, TPL_NODE_CONSTANT, tpl_advance(parser)->value);
            tpl_adopt(block, tpl_node_of(parser, TPL_NODE_OUTPUT, text));
        } else if (tpl_accept(parser, "{{")) {
            tpl_node *value = tpl_parse_tuple(parser, tpl_parse_expression);
            tpl_adopt(block, tpl_node_of(parser, TPL_NODE_OUTPUT, value));
            tpl_expect(parser, "}}");
        } else if (tpl_accept(parser, "{%") && !ends_block(parser->token)) {
            tpl_adopt(block, parse_statement(parser));
            tpl_expect(parser, "%}");
        } else {
            break;
        }
    }
    tpl_ascend(parser->run);
    return block;
}

// From the end of one tag to the name of the tag that ends the block.
static tpl_node *parse_body(tpl_parser *parser, bool in_loop) {
    tpl_accept(parser, ":");
    tpl_expect(parser, "%}");
    bool was_in_loop = parser->in_loop;
    parser->in_loop = in_loop;
    tpl_node *block = parse_block(parser);
    parser->in_loop = was_in_loop;
    return block;
}

static tpl_node *tuple_of(tpl_parser *parser, tpl_node *first) {
    return tpl_node_of(parser, TPL_NODE_TUPLE, first);
}

static tpl_node *scope_of(tpl_parser *parser, tpl_node *parameters, tpl_node *content) {
    return tpl_adopt(tpl_node_of(parser, TPL_NODE_SCOPE, parameters), content);
}

static tpl_node *name_of(tpl_parser *parser, tpl_node_kind kind, const char *name) {
    return tpl_leaf(parser, kind, tpl_string(parser->run, pt_span_of(name), false));
}

static tpl_node *parse_name(tpl_parser *parser) {
    return tpl_leaf(parser, TPL_NODE_NAME, tpl_expect_word(parser));
}

static tpl_node *parse_target(tpl_parser *parser) {
    if (!tpl_accept(parser, "(")) {
        tpl_node *name = parse_name(parser);
        return tpl_accept(parser, ".")
                   ? tpl_adopt(tpl_leaf(parser, TPL_NODE_FIELD, tpl_expect_word(parser)), name)
                   : name;
    }
    tpl_descend(parser->run);
    tpl_node *targets = tpl_parse_tuple(parser, parse_target);
    tpl_expect(parser, ")");
    tpl_ascend(parser->run);
    return targets;
}

static tpl_node *parse_if(tpl_parser *parser) {
    tpl_node *node = tpl_node_of(parser, TPL_NODE_IF, NULL);
    do {
        tpl_adopt(node, tpl_parse_tuple(parser, tpl_parse_operations));
        tpl_adopt(node, parse_body(parser, parser->in_loop));
    } while (tpl_accept(parser, "elif"));
    if (tpl_accept(parser, "else")) {
        tpl_adopt(node, tpl_leaf(parser, TPL_NODE_CONSTANT, tpl_boolean(true)));
        tpl_adopt(node, parse_body(parser, parser->in_loop));
    }
    tpl_expect(parser, "endif");
    return node;
}

static tpl_node *parse_for(tpl_parser *parser) {
    // The test is a scope of its own, so it needs its own copy of the targets.
    const tpl_token *start = parser->token;
    tpl_node *tested = tuple_of(parser, tpl_parse_tuple(parser, parse_target));
    parser->token = start;
    tpl_node *parameters = tuple_of(parser, tpl_parse_tuple(parser, parse_target));
    tpl_adopt(parameters, name_of(parser, TPL_NODE_NAME, "loop"));
    tpl_expect(parser, "in");
    tpl_node *node =
        tpl_node_of(parser, TPL_NODE_FOR, tpl_parse_tuple(parser, tpl_parse_operations));
    tpl_node *test = tpl_accept(parser, "if") ? tpl_parse_expression(parser) : NULL;
    if (tpl_accept(parser, "recursive"))
        tpl_fail(parser->run, "recursive loops are not supported");
    tpl_adopt(node, scope_of(parser, parameters, parse_body(parser, true)));
    tpl_node *otherwise = tpl_accept(parser, "else") ? parse_body(parser, parser->in_loop)
                                                     : tpl_node_of(parser, TPL_NODE_BLOCK, NULL);
    tpl_adopt(node, scope_of(parser, tuple_of(parser, NULL), otherwise));
    tpl_expect(parser, "endfor");
    return test ? tpl_adopt(node, scope_of(parser, tested, test)) : node;
}

// The output of a body, through the filters that its tag names.
static tpl_node *parse_capture(tpl_parser *parser, bool starts_with_filter, const char *end) {
    tpl_node *capture = tpl_node_of(parser, TPL_NODE_CAPTURE, NULL);
    tpl_node *node = starts_with_filter ? tpl_parse_filter(parser, capture) : capture;
    while (tpl_accept(parser, "|"))
        node = tpl_parse_filter(parser, node);
    tpl_adopt(capture, scope_of(parser, tuple_of(parser, NULL), parse_body(parser, false)));
    tpl_expect(parser, end);
    return node;
}

static tpl_node *parse_set(tpl_parser *parser) {
    tpl_node *target = tpl_parse_tuple(parser, parse_target);
    tpl_node *value = tpl_accept(parser, "=") ? tpl_parse_tuple(parser, tpl_parse_expression)
                                              : parse_capture(parser, false, "endset");
    return tpl_adopt(tpl_node_of(parser, TPL_NODE_SET, value), target);
}

static tpl_node *parse_with(tpl_parser *parser) {
    tpl_node *targets = tuple_of(parser, NULL);
    tpl_node *values = tuple_of(parser, NULL);
    while (!tpl_is_next(parser, "%}")) {
        if (targets->first)
            tpl_expect(parser, ",");
        tpl_adopt(targets, tpl_parse_tuple(parser, parse_target));
        tpl_expect(parser, "=");
        tpl_adopt(values, tpl_parse_expression(parser));
    }
    tpl_node *scope = scope_of(parser, targets, parse_body(parser, parser->in_loop));
    tpl_expect(parser, "endwith");
    return tpl_adopt(tpl_node_of(parser, TPL_NODE_WITH, values), scope);
}

static tpl_node *parse_parameters(tpl_parser *parser) {
    tpl_node *parameters = tuple_of(parser, NULL);
    tpl_expect(parser, "(");
    while (!tpl_accept(parser, ")")) {
        if (parameters->first)
            tpl_expect(parser, ",");
        tpl_node *name = parse_name(parser);
        if (tpl_accept(parser, "="))
            tpl_adopt(name, tpl_parse_expression(parser));
        tpl_adopt(parameters, name);
    }
    return parameters;
}

static bool has_parameter(const tpl_node *parameters, const char *name) {
    for (const tpl_node *parameter = parameters->first; parameter; parameter = parameter->next)
        if (pt_span_is(tpl_span(parameter->value), name))
            return true;
    return false;
}

static tpl_node *parse_macro_body(tpl_parser *parser, tpl_node *parameters, const char *end) {
    size_t mentions[TPL_SPECIAL_COUNT];
    memcpy(mentions, parser->mentions, sizeof mentions);
    tpl_node *scope = scope_of(parser, parameters, parse_body(parser, false));
    tpl_node *macro = tpl_node_of(parser, TPL_NODE_MACRO, scope);
    tpl_expect(parser, end);
    for (size_t i = 0; i < TPL_SPECIAL_COUNT; i++) {
        const char *name = tpl_special_names[i];
        macro->takes[i] = parser->mentions[i] > mentions[i] && !has_parameter(parameters, name);
        if (macro->takes[i])
            tpl_adopt(parameters, name_of(parser, TPL_NODE_NAME, name));
    }
    return macro;
}

static tpl_node *parse_macro(tpl_parser *parser) {
    tpl_node *name = parse_name(parser);
    tpl_node *macro = parse_macro_body(parser, parse_parameters(parser), "endmacro");
    macro->value = name->value;
    return tpl_adopt(tpl_node_of(parser, TPL_NODE_SET, macro), name);
}

// The body is passed to the call as a macro named `caller`.
static tpl_node *parse_call_block(tpl_parser *parser) {
    tpl_node *parameters =
        tpl_is_next(parser, "(") ? parse_parameters(parser) : tuple_of(parser, NULL);
    tpl_node *call = tpl_parse_expression(parser);
    if (call->kind != TPL_NODE_CHAIN || call->last->kind != TPL_NODE_CALL)
        tpl_unexpected(parser, "a call");
    tpl_node *caller = name_of(parser, TPL_NODE_KEYWORD, "caller");
    tpl_node *macro = parse_macro_body(parser, parameters, "endcall");
    macro->value = caller->value;
    tpl_adopt(call->last, tpl_adopt(caller, macro));
    return tpl_node_of(parser, TPL_NODE_OUTPUT, call);
}

static tpl_node *parse_statement(tpl_parser *parser) {
    if (tpl_accept(parser, "if"))
        return parse_if(parser);
    if (tpl_accept(parser, "for"))
        return parse_for(parser);
    if (tpl_accept(parser, "set"))
        return parse_set(parser);
    if (tpl_accept(parser, "with"))
        return parse_with(parser);
    if (tpl_accept(parser, "macro"))
        return parse_macro(parser);
    if (tpl_accept(parser, "call"))
        return parse_call_block(parser);
    if (tpl_accept(parser, "filter"))
        return tpl_node_of(parser, TPL_NODE_OUTPUT, parse_capture(parser, true, "endfilter"));
    if (tpl_accept(parser, "generation")) // It marks the assistant's text for training.
        return tpl_node_of(parser, TPL_NODE_OUTPUT, parse_capture(parser, false, "endgeneration"));
    pt_span tag = tpl_span(tpl_expect_word(parser));
    if (!pt_span_is(tag, "break") && !pt_span_is(tag, "continue"))
        tpl_fail(parser->run, "the tag '%.*s' is not supported", PT_SPAN_ARGUMENTS(tag));
    if (!parser->in_loop)
        tpl_fail(parser->run, "'%.*s' is not directly in a loop", PT_SPAN_ARGUMENTS(tag));
    return tpl_node_of(parser, pt_span_is(tag, "break") ? TPL_NODE_BREAK : TPL_NODE_CONTINUE, NULL);
}

tpl_node *tpl_parse(tpl_run *run, const tpl_token *tokens) {
    tpl_parser parser = {.run = run, .token = tokens};
    run->line = 1;
    tpl_node *block = parse_block(&parser);
    if (parser.token->kind != TPL_TOKEN_END)
        tpl_unexpected(&parser, "a tag that starts something");
    return scope_of(&parser, tuple_of(&parser, NULL), block);
}
