// OpenAI's messages and tools, in the shape that pt_chat describes.
#include "base/buffer.h"
#include "chat/openai/field.h"
#include "chat/syntax/syntax.h"

// Takes over `value`.
static bool put(const pt_field *field, json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0 || pt_field_made(field, NULL);
}

// The same for a list.
static bool append(const pt_field *field, json_t *list, json_t *value) {
    return json_array_append_new(list, value) == 0 || pt_field_made(field, NULL);
}

static bool copy_text(const pt_field *object, const char *key, json_t *copy, const char *new_key) {
    pt_field text = pt_field_member(object, key);
    return !text.value || (pt_field_expect(&text, JSON_STRING) &&
                           put(&text, copy, new_key, json_incref(text.value)));
}

static bool add_part(const pt_field *part, pt_buffer *content) {
    pt_field type = pt_field_member(part, "type");
    if (!pt_field_expect(part, JSON_OBJECT) || !pt_field_word(&type, "text, refusal", NULL))
        return false;
    pt_field text = pt_field_member(part, json_string_value(type.value));
    if (content->size)
        pt_buffer_add_text(content, "\n");
    pt_buffer_add(content, pt_json_span(text.value));
    return pt_field_expect(&text, JSON_STRING) && pt_buffer_check(content, part->error);
}

static bool read_content(const pt_field *message, json_t *copy) {
    pt_field content = pt_field_member(message, "content");
    if (!json_is_array(content.value))
        return pt_field_expect(&content, JSON_STRING) &&
               copy_text(message, "content", copy, "content");
    pt_buffer text = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(content.value); i++) {
        pt_field part = pt_field_item(&content, i);
        ok = add_part(&part, &text);
    }
    ok = ok && put(&content, copy, "content", json_stringn(pt_buffer_span(&text).data, text.size));
    pt_buffer_free(&text);
    return ok;
}

// Of a tool, a call or a choice: {"type": "function", "function": {"name": ...}}.
static bool read_function(const pt_field *holder, pt_field *function, const char **name) {
    pt_field type = pt_field_member(holder, "type");
    *function = pt_field_member(holder, "function");
    pt_field named = pt_field_member(function, "name");
    return pt_field_expect(holder, JSON_OBJECT) &&
           (!type.value || pt_field_word(&type, "function", NULL)) &&
           pt_field_expect(function, JSON_OBJECT) && pt_field_name(&named, name);
}

// Clients send back a call as they got it, empty or cut short too. Templates need an object, so
// such a call has no arguments.
static json_t *parse_arguments(json_t *arguments) {
    if (arguments && !json_is_string(arguments))
        return json_incref(arguments);
    pt_span text = pt_json_span(arguments);
    json_t *parsed = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (json_is_object(parsed))
        return parsed;
    json_decref(parsed);
    return json_object();
}

static bool read_call(const pt_field *call, json_t *calls, json_t *names_by_id) {
    pt_field function;
    pt_field id_field = pt_field_member(call, "id");
    const char *name;
    const char *id;
    if (!read_function(call, &function, &name) || !pt_field_name(&id_field, &id))
        return false;
    pt_field given = pt_field_member(&function, "arguments");
    json_t *arguments = parse_arguments(given.value);
    bool ok = (json_is_object(arguments) || pt_field_refuse(&given, "must hold a JSON object")) &&
              append(call, calls,
                     json_pack("{ss ss s{ss sO}}", "id", id, "type", "function", "function", "name",
                               name, "arguments", arguments)) &&
              put(call, names_by_id, id, json_string(name));
    json_decref(arguments);
    return ok;
}

static bool read_calls(const pt_field *message, json_t *copy, json_t *names_by_id) {
    pt_field calls = pt_field_member(message, "tool_calls");
    if (calls.value && !pt_field_expect(&calls, JSON_ARRAY))
        return false;
    size_t count = json_array_size(calls.value);
    bool ok = count == 0 || put(&calls, copy, "tool_calls", json_array());
    for (size_t i = 0; ok && i < count; i++) {
        pt_field call = pt_field_item(&calls, i);
        ok = read_call(&call, json_object_get(copy, "tool_calls"), names_by_id);
    }
    return ok;
}

static bool read_assistant(const pt_field *message, json_t *copy, json_t *names_by_id) {
    pt_field legacy = pt_field_member(message, "function_call");
    pt_field audio = pt_field_member(message, "audio");
    pt_field prefix = pt_field_member(message, "prefix");
    if (legacy.value)
        return pt_field_refuse(&legacy, "is not supported; use 'tool_calls'");
    if (audio.value)
        return pt_field_refuse(&audio, "is not supported");
    if (json_is_true(prefix.value))
        return pt_field_refuse(&prefix, "is not supported: a reply always starts a new turn");
    return (pt_json_member(message->value, "content")
                ? read_content(message, copy)
                : put(message, copy, "content", json_string("")) &&
                      copy_text(message, "refusal", copy, "content")) &&
           copy_text(message, "reasoning_content", copy, "reasoning_content") &&
           read_calls(message, copy, names_by_id);
}

static bool read_tool_result(const pt_field *message, json_t *copy, json_t *names_by_id) {
    pt_field id_field = pt_field_member(message, "tool_call_id");
    const char *id;
    if (!read_content(message, copy) || !pt_field_name(&id_field, &id))
        return false;
    json_t *name = json_object_get(names_by_id, id);
    if (!name)
        return pt_field_refuse(&id_field, "is '%.80s', which no call before it has", id);
    return copy_text(message, "tool_call_id", copy, "tool_call_id") &&
           put(message, copy, "name", json_incref(name));
}

static bool read_message(const pt_field *message, json_t *messages, json_t *names_by_id) {
    enum { SYSTEM, DEVELOPER, USER, ASSISTANT, TOOL };
    pt_field role_field = pt_field_member(message, "role");
    size_t role;
    if (!pt_field_expect(message, JSON_OBJECT) ||
        !pt_field_word(&role_field, "system, developer, user, assistant, tool", &role))
        return false;
    json_t *copy = json_pack("{ss}", "role",
                             role == DEVELOPER ? "system" : json_string_value(role_field.value));
    if (!append(message, messages, copy))
        return false;
    if (role == TOOL)
        return read_tool_result(message, copy, names_by_id);
    return (role == ASSISTANT ? read_assistant(message, copy, names_by_id)
                              : read_content(message, copy)) &&
           copy_text(message, "name", copy, "name");
}

bool pt_openai_read_messages(const pt_field *messages) {
    if (!pt_field_expect(messages, JSON_ARRAY))
        return false;
    pt_chat *chat = &messages->asked->request.chat;
    chat->messages = json_array();
    json_t *names_by_id = json_object();
    bool ok = json_array_size(messages->value) || pt_field_refuse(messages, "must not be empty");
    for (size_t i = 0; ok && i < json_array_size(messages->value); i++) {
        pt_field message = pt_field_item(messages, i);
        ok = read_message(&message, chat->messages, names_by_id);
    }
    json_decref(names_by_id);
    return ok;
}

enum { MAX_TOOLS = 512 };

static bool read_tool(const pt_field *tool, pt_chat *chat) {
    pt_field function;
    const char *name;
    if (!read_function(tool, &function, &name))
        return false;
    if (pt_find_tool(chat->tools, pt_span_of(name)))
        return pt_field_refuse(tool, "is a second tool called '%.80s'", name);
    pt_field parameters = pt_field_member(&function, "parameters");
    if (!chat->tools)
        chat->tools = json_array();
    return (!parameters.value || pt_field_expect(&parameters, JSON_OBJECT)) &&
           put(tool, tool->value, "type", json_string("function")) &&
           append(tool, chat->tools, json_incref(tool->value));
}

static bool expect_tool_list(const pt_field *tools) {
    size_t count = json_array_size(tools->value);
    return pt_field_expect(tools, JSON_ARRAY) &&
           (count <= MAX_TOOLS ||
            pt_field_refuse(tools, "has %zu items; the limit is %d", count, MAX_TOOLS));
}

bool pt_openai_read_tools(const pt_field *tools) {
    bool ok = expect_tool_list(tools);
    for (size_t i = 0; ok && i < json_array_size(tools->value); i++) {
        pt_field tool = pt_field_item(tools, i);
        ok = read_tool(&tool, &tools->asked->request.chat);
    }
    return ok;
}

// The one of `tools` that `choice` names.
static json_t *read_chosen_tool(const pt_field *choice, const json_t *tools, const char **name) {
    pt_field function;
    if (!read_function(choice, &function, name))
        return NULL;
    json_t *tool = pt_find_tool(tools, pt_span_of(*name));
    if (!tool)
        pt_field_refuse(choice, "names '%.80s', which is not in 'tools'", *name);
    return tool;
}

// The model is shown only the tools that are allowed.
static bool read_allowed_tools(const pt_field *allowed, pt_chat *chat) {
    pt_field mode = pt_field_member(allowed, "mode");
    pt_field list = pt_field_member(allowed, "tools");
    size_t required;
    if (!pt_field_word(&mode, "auto, required", &required) || !expect_tool_list(&list))
        return false;
    chat->tool_choice = required ? PT_TOOLS_REQUIRED : PT_TOOLS_AUTO;
    json_t *offered = chat->tools;
    chat->tools = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(list.value); i++) {
        pt_field item = pt_field_item(&list, i);
        const char *name;
        item.value = read_chosen_tool(&item, offered, &name);
        ok = item.value && read_tool(&item, chat);
    }
    json_decref(offered);
    return ok;
}

static bool read_choice(const pt_field *choice, pt_chat *chat) {
    if (json_is_string(choice->value)) {
        size_t word = PT_TOOLS_AUTO;
        bool known = pt_field_word(choice, "auto, none, required", &word);
        chat->tool_choice = (pt_tool_choice)word;
        return known;
    }
    if (pt_span_is(pt_json_span_at(choice->value, "type"), "allowed_tools")) {
        pt_field allowed = pt_field_member(choice, "allowed_tools");
        return read_allowed_tools(&allowed, chat);
    }
    // OpenAI answers a named choice with exactly one call.
    chat->tool_choice = PT_TOOLS_REQUIRED;
    chat->single_call = true;
    return read_chosen_tool(choice, chat->tools, &chat->required_tool);
}

bool pt_openai_read_tool_choice(const pt_field *choice) {
    pt_chat *chat = &choice->asked->request.chat;
    return read_choice(choice, chat) &&
           (chat->tools || chat->tool_choice != PT_TOOLS_REQUIRED ||
            pt_field_refuse(choice, "requires a call, but there are no tools"));
}
