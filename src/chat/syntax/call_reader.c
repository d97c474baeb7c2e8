#include "chat/syntax/call_reader.h"

static bool is_object(const pt_buffer *json) {
    json_t *value = json_loadb(pt_buffer_span(json).data, json->size,
                               JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    bool result = json_is_object(value);
    json_decref(value);
    return result;
}

static bool read_name(pt_scanner *scanner, const pt_reply_shape *shape, pt_read_call *call) {
    call->function = json_object_get(pt_find_tool(shape->tools, pt_scan_word(scanner)), "function");
    return call->function != NULL;
}

static bool json_object_is_next(pt_scanner *scanner) {
    pt_scan_space(scanner);
    size_t start = scanner->at;
    bool result = pt_scan_take(scanner, "{\"") || pt_scan_take(scanner, "{}");
    scanner->at = start;
    return result;
}

// Some models write the object inside a string, as OpenAI's API does.
static bool read_whole_arguments(pt_scanner *scanner, pt_buffer *arguments) {
    pt_buffer_cut(arguments, 0);
    if (!pt_scan_literal(scanner, NULL, arguments))
        return false;
    json_t *value = json_loads(pt_buffer_span(arguments).data, JSON_DECODE_ANY, NULL);
    if (json_is_string(value)) {
        pt_buffer_cut(arguments, 0);
        pt_buffer_add(arguments, pt_json_span(value));
    }
    json_decref(value);
    return is_object(arguments);
}

static bool take_quote(pt_scanner *scanner) {
    return pt_scan_take(scanner, "\"") || pt_scan_take(scanner, "'");
}

// The members come in any order, and the two names for the arguments are mixed up freely.
static bool read_object(pt_scanner *scanner, const pt_reply_shape *shape, bool bare,
                        pt_read_call *call) {
    if (!pt_scan_take(scanner, "{"))
        return false;
    do {
        pt_span key = take_quote(scanner) ? pt_scan_word(scanner) : pt_span_of("");
        if (!take_quote(scanner) || !pt_scan_take(scanner, ":"))
            return false;
        bool ok;
        if (pt_span_is(key, "arguments") || pt_span_is(key, "parameters")) {
            if (call->function && !call->arguments.size && json_object_is_next(scanner))
                return true;
            ok = read_whole_arguments(scanner, &call->arguments);
        } else if (pt_span_is(key, "name")) {
            ok = take_quote(scanner) && read_name(scanner, shape, call) && take_quote(scanner);
        } else {
            ok = pt_span_is(key, "type") && pt_scan_take(scanner, "\"function\"");
        }
        if (!ok)
            return false;
    } while (pt_scan_take(scanner, ","));
    if (!call->arguments.size && !bare)
        pt_buffer_add_text(&call->arguments, "{}");
    return call->function && call->arguments.size && pt_scan_take(scanner, "}");
}

static bool allows_string(const json_t *schema) {
    if (json_is_string(schema))
        return pt_span_is(pt_json_span(schema), "string");
    for (size_t i = 0; i < json_array_size(schema); i++)
        if (allows_string(json_array_get(schema, i)))
            return true;
    return json_is_object(schema) &&
           (allows_string(json_object_get(schema, "type")) ||
            allows_string(json_object_get(schema, "anyOf")) ||
            allows_string(json_object_get(schema, "oneOf")) ||
            json_is_string(json_array_get(json_object_get(schema, "enum"), 0)));
}

// Only the schema tells the string "5" from the number.
static void add_text_value(pt_buffer *json, pt_span text, const json_t *schema) {
    size_t start = json->size;
    pt_scanner scanner = {.text = text};
    bool is_literal = pt_scan_literal(&scanner, NULL, json);
    pt_scan_space(&scanner);
    bool is_null = strcmp(pt_buffer_span(json).data + start, "null") == 0 &&
                   !pt_span_is(pt_json_span_at(schema, "type"), "string");
    if (is_literal && scanner.at == text.size && (is_null || !allows_string(schema)))
        return;
    pt_buffer_cut(json, start);
    pt_add_json_string(json, text);
}

// The text stands on lines of its own.
static bool read_text_value(pt_scanner *scanner, const char *close, const json_t *schema,
                            pt_buffer *json) {
    char end[32];
    snprintf(end, sizeof end, "%.*s", (int)strlen(close) - 2, close + 1);
    pt_span text;
    pt_scan_exact(scanner, "\n");
    if (!pt_scan_until(scanner, end, &text))
        return false;
    text.size -= text.size && text.data[text.size - 1] == '\n';
    add_text_value(json, text, schema);
    return true;
}

static bool read_pair(pt_scanner *scanner, const pt_reply_shape *shape, pt_read_call *call) {
    const pt_call_syntax *syntax = shape->calls;
    if (!pt_scan_take(scanner, syntax->key_open))
        return false;
    pt_span key = pt_scan_word(scanner);
    if (!key.size || !pt_scan_take(scanner, syntax->key_close))
        return false;
    pt_add_json_string(&call->arguments, key);
    pt_buffer_add_text(&call->arguments, ": ");
    if (syntax->style == PT_CALL_LITERALS || shape->constrained)
        return pt_scan_literal(scanner, syntax->quote, &call->arguments) &&
               pt_scan_take(scanner, syntax->value_close);
    const json_t *keys =
        json_object_get(json_object_get(call->function, "parameters"), "properties");
    return read_text_value(scanner, syntax->value_close, json_object_getn(keys, key.data, key.size),
                           &call->arguments);
}

static bool read_pairs(pt_scanner *scanner, const pt_reply_shape *shape, pt_read_call *call) {
    pt_buffer_add_text(&call->arguments, "{");
    for (bool first = true; !pt_scan_take(scanner, shape->calls->call_close); first = false) {
        if (!first && !pt_scan_take(scanner, shape->calls->comma))
            return false;
        if (pt_scan_take(scanner, shape->calls->call_close))
            break;
        pt_buffer_add_text(&call->arguments, first ? "" : ", ");
        if (!read_pair(scanner, shape, call))
            return false;
    }
    pt_buffer_add_text(&call->arguments, "}");
    return is_object(&call->arguments);
}

bool pt_read_tool_call(pt_scanner *scanner, const pt_reply_shape *shape, bool bare,
                       pt_read_call *call) {
    const pt_call_syntax *syntax = shape->calls;
    if (syntax->style == PT_CALL_OBJECT)
        return read_object(scanner, shape, bare, call);
    if (!pt_scan_take(scanner, syntax->name_open) || !read_name(scanner, shape, call) ||
        !pt_scan_take(scanner, syntax->name_close))
        return false;
    return pt_syntax_has_keys(syntax) ? read_pairs(scanner, shape, call)
                                      : json_object_is_next(scanner);
}
