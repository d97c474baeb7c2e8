#include "chat/prompt/reply_grammar.h"

#include "base/numbers.h"
#include "chat/syntax/scanner.h"
#include "text/grammar/schema.h"

enum { MAX_RULE_NAME = 64 };

static void add_literal(pt_buffer *grammar, const char *text) {
    pt_buffer_add_text(grammar, " ");
    pt_grammar_add_literal(grammar, pt_syntax_text(text));
    pt_buffer_add_text(grammar, " ");
}

// llama.cpp refuses an empty literal that is optional.
static void add_optional(pt_buffer *grammar, const char *text) {
    if (!text)
        return;
    add_literal(grammar, text);
    pt_buffer_add_text(grammar, "?");
}

// Any text up to the first `close`. Rule i has matched i of its characters.
static void add_thought(pt_buffer *grammar, const char *close) {
    pt_buffer_print(grammar, "thought-0 ::= [^\\x%02X]* [\\x%02X] thought-1\n", *close, *close);
    size_t i = 1;
    for (; close[i]; i++)
        pt_buffer_print(grammar,
                        "thought-%zu ::= [\\x%02X] thought-%zu | [\\x%02X] thought-1 | "
                        "[^\\x%02X\\x%02X] thought-0\n",
                        i, close[i], i + 1, *close, close[i], *close);
    pt_buffer_print(grammar, "thought-%zu ::= \"\\n\"? \"\\n\"?\n", i);
}

// Only what is said of each key can be enforced when the keys are not written as JSON.
static bool check_keywords(json_t *parameters, pt_error *error) {
    static const char *const known[] = {
        "type",    "properties", "required", "additionalProperties", "$defs",   "definitions",
        "$schema", "$id",        "title",    "description",          "default", "examples",
        "$comment"};
    const char *keyword;
    json_t *value;
    json_object_foreach(parameters, keyword, value) {
        size_t i = 0;
        while (i < PT_COUNT(known) && strcmp(keyword, known[i]) != 0)
            i++;
        if (i == PT_COUNT(known))
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "'%.80s' cannot be enforced at the top of the parameters in this "
                             "model's syntax for calls",
                             keyword);
    }
    return true;
}

// The schema of each key that may be written, and the set of those that must be.
static bool list_keys(json_t *parameters, json_t *keys, json_t *required) {
    json_t *properties = json_object_get(parameters, "properties");
    json_t *other = json_object_get(parameters, "additionalProperties");
    json_t *names = json_object_get(parameters, "required");
    bool ok =
        keys && required && (!json_is_object(properties) || !json_object_update(keys, properties));
    for (size_t i = 0; ok && i < json_array_size(names); i++) {
        const char *key = pt_json_span(json_array_get(names, i)).data;
        ok = !json_object_set(required, key, json_true()) &&
             (json_object_get(keys, key) ||
              !json_object_set(keys, key, other ? other : json_true()));
    }
    return ok;
}

// NAME-from-i starts the list at key i or later, and NAME-after-i goes on with it from there.
static bool add_pair(pt_buffer *grammar, const pt_call_syntax *syntax, const char *name, size_t i,
                     const char *key, bool is_required, pt_error *error) {
    if (!pt_is_word(pt_span_of(key)))
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "this model's syntax for calls cannot write the key '%.80s'", key);
    pt_buffer_print(grammar, "%s-pair-%zu ::=", name, i);
    add_literal(grammar, syntax->key_open);
    add_literal(grammar, key);
    add_literal(grammar, syntax->key_close);
    pt_buffer_print(grammar, "%s-value%zu", name, i);
    add_literal(grammar, syntax->value_close);
    pt_buffer_print(grammar, "\n%s-from-%zu ::= %s-pair-%zu %s-after-%zu", name, i, name, i, name,
                    i + 1);
    if (!is_required)
        pt_buffer_print(grammar, " | %s-from-%zu", name, i + 1);
    pt_buffer_print(grammar, "\n%s-after-%zu ::= (", name, i);
    add_literal(grammar, syntax->comma);
    pt_buffer_print(grammar, "%s-pair-%zu)%s %s-after-%zu\n", name, i, is_required ? "" : "?", name,
                    i + 1);
    return true;
}

static bool add_pairs(pt_buffer *grammar, const pt_call_syntax *syntax, const char *name,
                      json_t *parameters, pt_error *error) {
    json_t *keys = json_object();
    json_t *required = json_object();
    bool ok = check_keywords(parameters, error) &&
              (list_keys(parameters, keys, required) || PT_FAIL(error, "out of memory"));
    size_t count = 0;
    const char *key;
    json_t *schema;
    json_object_foreach(keys, key, schema) {
        char value[2 * MAX_RULE_NAME];
        snprintf(value, sizeof value, "%s-value%zu", name, count);
        ok = ok && pt_schema_add_rule(grammar, value, schema, parameters, error) &&
             add_pair(grammar, syntax, name, count++, key, json_object_get(required, key), error);
    }
    pt_buffer_print(grammar, "%s ::= %s-from-0\n%s-from-%zu ::= \"\"\n%s-after-%zu ::= \"\"\n",
                    name, name, name, count, name, count);
    json_decref(keys);
    json_decref(required);
    return ok;
}

// Arguments are an object, whether or not the schema says so.
static bool add_arguments(pt_buffer *grammar, const pt_call_syntax *syntax, const char *name,
                          const json_t *function, pt_error *error) {
    json_t *given = pt_json_member(function, "parameters");
    json_t *parameters = json_object_size(given) ? json_copy(given)
                                                 : json_pack("{sb}", "additionalProperties", false);
    bool ok = json_object_set_new(parameters, "type", json_string("object")) == 0 ||
              PT_FAIL(error, "out of memory");
    ok = ok && (pt_syntax_has_keys(syntax)
                    ? add_pairs(grammar, syntax, name, parameters, error)
                    : pt_schema_add_rule(grammar, name, parameters, parameters, error));
    json_decref(parameters);
    return ok;
}

static bool add_call(pt_buffer *grammar, const pt_call_syntax *syntax, size_t index,
                     const json_t *function, pt_error *error) {
    const char *tool = pt_json_span_at(function, "name").data;
    char arguments[MAX_RULE_NAME];
    snprintf(arguments, sizeof arguments, "arguments%zu", index);
    pt_buffer_print(grammar, "call%zu ::=", index);
    add_literal(grammar, tool);
    add_literal(grammar, syntax->name_close);
    pt_buffer_print(grammar, "%s\n", arguments);
    if (add_arguments(grammar, syntax, arguments, function, error))
        return true;
    pt_error_prefix(error, "the parameters of tool '%.80s'", tool);
    return false;
}

// The markers around the calls are optional, since a grammar cannot write a control token. It can
// spell one, which the reader takes too.
static bool add_calls(pt_buffer *grammar, const pt_chat *chat, const pt_reply_shape *shape,
                      bool call_is_open, pt_error *error) {
    const pt_call_syntax *syntax = shape->calls;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(chat->tools); i++) {
        const json_t *function = json_object_get(json_array_get(chat->tools, i), "function");
        if ((!chat->required_tool ||
             pt_span_is(pt_json_span_at(function, "name"), chat->required_tool)) &&
            !add_call(grammar, syntax, count++, function, error))
            return false;
    }
    if (count == 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the required tool '%.80s' is not among the tools", chat->required_tool);
    pt_buffer_add_text(grammar, "call ::=");
    add_literal(grammar, syntax->name_open);
    for (size_t i = 0; i < count; i++)
        pt_buffer_print(grammar, "%scall%zu", i ? " | " : "(", i);
    pt_buffer_add_text(grammar, ")");
    add_literal(grammar, syntax->call_close);

    pt_buffer_add_text(grammar, "\ncalls ::=");
    add_optional(grammar, call_is_open ? NULL : syntax->open);
    add_literal(grammar, call_is_open ? NULL : syntax->list_open);
    pt_buffer_add_text(grammar, "call");
    if (!shape->single_call) {
        pt_buffer_add_text(grammar, " (");
        add_literal(grammar, syntax->between);
        pt_buffer_add_text(grammar, "call)*");
    }
    add_optional(grammar, syntax->list_close);
    add_optional(grammar, syntax->close);
    pt_buffer_add_text(grammar, "\n");
    return true;
}

bool pt_reply_grammar(pt_buffer *grammar, const pt_chat *chat, const pt_reply_shape *shape,
                      bool call_is_open, pt_error *error) {
    bool may_answer = chat->tool_choice != PT_TOOLS_REQUIRED;
    pt_buffer_print(grammar, "root ::= %s(%s)\n", shape->in_thinking ? "thought-0 " : "",
                    !shape->calls ? "answer"
                    : may_answer  ? "answer | calls"
                                  : "calls");
    if (shape->in_thinking)
        add_thought(grammar, shape->thinking->close);
    return (!may_answer ||
            pt_schema_add_rule(grammar, "answer", chat->schema, chat->schema, error)) &&
           (!shape->calls || add_calls(grammar, chat, shape, call_is_open, error)) &&
           pt_buffer_check(grammar, error);
}
