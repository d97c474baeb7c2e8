// How each family of models writes its thinking and its tool calls.
#pragma once

#include "base/json.h"

typedef struct pt_think_syntax {
    const char *open;
    const char *close; // Its first character occurs in it only once.
} pt_think_syntax;

// The first of these that `template` mentions, or NULL.
const pt_think_syntax *pt_think_syntax_find(pt_span template);

extern const pt_think_syntax pt_think_tags;

// Around a tool's result, by Hermes's convention.
#define PT_RESULT_OPEN "<tool_response>"
#define PT_RESULT_CLOSE "</tool_response>"

typedef enum pt_call_style {
    PT_CALL_OBJECT,   // A JSON object holds the name and the arguments.
    PT_CALL_JSON,     // The name, then the arguments as a JSON object.
    PT_CALL_LITERALS, // The name, then each key and its value.
    PT_CALL_TEXTS,    // The same, but a string has no quotes.
} pt_call_style;

// One description serves reading, writing and constraining. The calls of a turn are
//
//     open list_open CALL between CALL list_close close
//     CALL = name_open NAME name_close ARGUMENTS call_close
//     ARGUMENTS = JSON, or: key_open KEY key_close VALUE value_close comma key_open ...
//
// A text that is NULL is empty. A reader takes any white space around punctuation.
typedef struct pt_call_syntax {
    pt_call_style style;
    bool starts_bare; // A reply that is a call need not have `open`.
    bool is_python;   // True, False and None.
    const char *open, *list_open, *between, *list_close, *close;
    const char *name_open, *name_close, *call_close;
    const char *key_open, *key_close, *value_close, *comma;
    const char *quote;       // A token that stands on both sides of a string with no escapes.
    const char *result_open; // A model that writes this after a call has ended its turn.
    // What a template of the family writes, less white space: for a call to F with K = V in the
    // history, and for its list of tools.
    const char *call_sample;
    const char *list_sample;
} pt_call_syntax;

enum {
    PT_HERMES,
    PT_QWEN_XML,
    PT_LLAMA3,
    PT_LFM,
    PT_MISTRAL,
    PT_GEMMA4,
    PT_PHI4,
    PT_CALL_SYNTAX_COUNT
};

extern const pt_call_syntax pt_call_syntaxes[PT_CALL_SYNTAX_COUNT];

static inline pt_span pt_syntax_text(const char *text) {
    return pt_span_of(text ? text : "");
}

static inline bool pt_syntax_has_keys(const pt_call_syntax *syntax) {
    return syntax->key_close != NULL;
}

// What a prompt leads its reader to expect.
typedef struct pt_reply_shape {
    const pt_think_syntax *thinking;
    bool in_thinking;            // The prompt has opened the block.
    const pt_call_syntax *calls; // NULL when no tool may be called.
    const json_t *tools;
    bool single_call;
    // A grammar holds the reply: calls come first or not at all, may start bare, and have JSON for
    // every value.
    bool constrained;
    bool strict_calls; // The reply is free until it begins a call, and constrained from there on.
} pt_reply_shape;

// The tool whose function has this name, or NULL.
json_t *pt_find_tool(const json_t *tools, pt_span name);
