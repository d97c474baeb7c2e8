// From source to a tree: lexer.c, then statements.c with expressions.c, then scopes.c.
#pragma once

#include "text/template/value.h"

typedef enum tpl_token_kind {
    TPL_TOKEN_END,
    TPL_TOKEN_TEXT,
    TPL_TOKEN_WORD,
    TPL_TOKEN_SYMBOL, // An operator, a bracket, or one of {{ }} {% %}.
    TPL_TOKEN_LITERAL,
} tpl_token_kind;

typedef struct tpl_token {
    tpl_token_kind kind;
    int line;
    pt_span source;
    tpl_value value;              // Of text, a word or a literal.
    const struct tpl_token *next; // The end is followed by itself.
} tpl_token;

const tpl_token *tpl_tokenize(tpl_run *run, pt_span source);

// The comments list a node's children.
typedef enum tpl_node_kind {
    TPL_NODE_CONSTANT,
    TPL_NODE_NAME,
    TPL_NODE_LIST,      // Items.
    TPL_NODE_TUPLE,     // Items.
    TPL_NODE_DICT,      // Keys and values in turn.
    TPL_NODE_CONDITION, // A test, the value if it holds, and the value if not.
    TPL_NODE_CAPTURE,   // A scope, whose output is the value.
    TPL_NODE_MACRO,     // A scope, with a frame of its own.
    // A value, and steps that each make a new value of the last: a.b(c)|d + e. However long it is,
    // it takes no recursion.
    TPL_NODE_CHAIN,

    TPL_NODE_ATTRIBUTE,
    TPL_NODE_ITEM,  // The key.
    TPL_NODE_SLICE, // Start, stop and step.
    TPL_NODE_CALL,  // Arguments, as for the next two.
    TPL_NODE_FILTER,
    TPL_NODE_TEST,
    TPL_NODE_OPERATOR,   // The right side.
    TPL_NODE_COMPARISON, // Operators, as in a < b < c.
    TPL_NODE_NOT,
    TPL_NODE_SIGN,

    TPL_NODE_KEYWORD, // An argument's value.
    TPL_NODE_SPREAD,  // What follows * or ** among arguments.

    TPL_NODE_OUTPUT, // A value.
    TPL_NODE_SET,    // A value, and a target: a name, a tuple of targets or a field.
    TPL_NODE_FIELD,  // The name of a namespace.
    TPL_NODE_IF,     // Tests and blocks in turn.
    TPL_NODE_FOR,    // The items, and three scopes: the body, `else`, and `if` if there is one.
    TPL_NODE_WITH,   // A tuple of values, and a scope.
    TPL_NODE_BREAK,
    TPL_NODE_CONTINUE,
    TPL_NODE_BLOCK, // Statements.
    // A tuple of targets, which are its parameters, then a block or a value. A macro's parameter
    // may have its default as a child.
    TPL_NODE_SCOPE,
} tpl_node_kind;

// The names that a macro gets only if it mentions them, in this order after its own parameters.
enum { TPL_CALLER, TPL_KWARGS, TPL_VARARGS, TPL_SPECIAL_COUNT };

// A variable is a slot in the frame of the template, or of a macro `level` deep.
typedef struct tpl_place {
    int level;
    uint32_t slot;
} tpl_place;

typedef struct tpl_symbol {
    tpl_value name;
    tpl_place place;
    const struct tpl_symbol *source; // What it starts as a copy of, if not undefined.
    const struct tpl_symbol *next;
} tpl_symbol;

typedef struct tpl_node {
    tpl_node_kind kind;
    int line;
    struct tpl_node *first, *last, *next;
    tpl_value value; // A constant, or the node's name.
    union {
        tpl_place place;                   // Of a name.
        tpl_operator operation;            // Of an operator, a sign or a spread.
        const struct tpl_builtin *builtin; // Of a filter or a test; NULL if there is none.
        const tpl_symbol *symbols;         // Of a scope.
        struct {
            uint32_t slot_count;
            bool takes[TPL_SPECIAL_COUNT];
        }; // Of a macro.
    };
} tpl_node;

typedef struct tpl_program {
    tpl_node *root;            // A scope.
    const tpl_symbol *globals; // What the template reads from outside.
    uint32_t slot_count;
} tpl_program;

tpl_node *tpl_parse(tpl_run *run, const tpl_token *tokens);

// Gives each name its place.
void tpl_resolve(tpl_run *run, tpl_program *program);
