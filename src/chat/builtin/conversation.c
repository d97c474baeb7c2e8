#include "chat/builtin/conversation.h"

#include <stdlib.h>

#include "chat/builtin/reply_settings.h"
#include "chat/builtin/tools.h"
#include "chat/prompt/prompt.h"
#include "chat/saved_states.h"
#include "store/library/library.h"
#include "store/stand_in.h"

static bool check_text(const char *what, const json_t *value, size_t limit, pt_error *error) {
    pt_span text = pt_json_span(value);
    if (!json_is_string(value) || strlen(text.data) != text.size)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the %s is not UTF-8 text", what);
    return text.size <= limit ||
           PT_REFUSE(error, PT_CAUSE_REQUEST, "the %s has more than %zu bytes", what, limit);
}

json_t *pt_message_create(const char *role, pt_span text, pt_error *error) {
    json_t *content = json_stringn(text.data, text.size);
    json_t *message = NULL;
    if (check_text("message", content, PT_MAX_MESSAGE_BYTES, error)) {
        message = json_pack("{s:s, s:O}", "role", role, "content", content);
        if (!message)
            pt_error_set(error, "out of memory for a message");
    }
    json_decref(content);
    return message;
}

static bool check_change(const char *field, json_t *value, pt_error *error) {
    if (strcmp(field, "settings") == 0)
        return pt_reply_settings_check(value, error);
    if (strcmp(field, "system") == 0)
        return check_text("system prompt", value, PT_MAX_MESSAGE_BYTES, error);
    if (strcmp(field, "model") == 0)
        return check_text("model's name", value, PATH_MAX, error);
    if (strcmp(field, "title") != 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "a chat has no '%.80s' to change", field);
    return check_text("title", value, PT_MAX_TITLE_BYTES, error) &&
           (!strchr(json_string_value(value), '\n') ||
            PT_REFUSE(error, PT_CAUSE_REQUEST, "the title must be one line"));
}

static pt_chat_format *read_format(pt_model_file *file, const char *model,
                                   const pt_progress *progress, pt_error *error) {
    return pt_model_file_find(file, model, progress, error)
               ? pt_chat_format_of_model(file->path.text, error)
               : NULL;
}

// The name that finds a model again from any folder, if it is one that can chat.
static bool settle_model(pt_path *name, const char *model, const pt_progress *progress,
                         pt_error *error) {
    pt_library_entry entry;
    bool in_library = pt_library_find(&entry, *model ? model : NULL, error);
    if (!*model && !in_library)
        return false;
    pt_model_file file;
    pt_chat_format *format = read_format(&file, *model ? model : entry.path.text, progress, error);
    if (!format)
        return false;
    pt_chat_format_free(format);
    if (in_library && strcmp(entry.path.text, file.path.text) == 0)
        return pt_path_format(name, error, "%s", entry.name);
    if (pt_is_stand_in(model))
        return pt_path_format(name, error, "%s", model);
    return realpath(file.path.text, name->text) ||
           PT_FAIL_ERRNO(error, "cannot find %s", file.path.text);
}

bool pt_conversation_change(const pt_database *database, json_t *conversation, json_t *changes,
                            const pt_progress *progress, pt_error *error) {
    if (!json_is_object(changes))
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the changes must be an object");
    const char *field;
    json_t *value;
    json_object_foreach(changes, field, value) {
        if (!check_change(field, value, error))
            return false;
    }
    const char *model = pt_json_text_at(changes, "model");
    pt_path name;
    if (model && !settle_model(&name, model, progress, error))
        return false;
    if (model && json_object_set_new(changes, "model", json_string(name.text)) != 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the path %s is not UTF-8", name.text);
    return pt_conversation_update(database, conversation, changes, error);
}

bool pt_conversation_change_text(const pt_database *database, json_t *conversation,
                                 const char *field, const char *text, const pt_progress *progress,
                                 pt_error *error) {
    json_t *changes = json_pack("{s:o?}", field, json_string(text));
    bool changed = pt_conversation_change(database, conversation, changes, progress, error);
    json_decref(changes);
    return changed;
}

static bool refuse_stand_in(const char *name, pt_error *error) {
    return PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "%s is a stand-in, which says nonsense; choose another model", name);
}

static bool is_real(const char *model, const char *name, pt_error *error) {
    pt_model_file file;
    if (pt_is_stand_in(model))
        return refuse_stand_in(name, error);
    return pt_model_file_find(&file, model, NULL, error) &&
           (!file.stand_in || refuse_stand_in(name, error));
}

static bool find_real(pt_library_entry *model, const char *name, pt_error *error) {
    return pt_library_find(model, name, error) && is_real(model->path.text, model->name, error);
}

bool pt_conversation_find_model(pt_library_entry *model, const char *name, pt_error *error) {
    bool found = find_real(model, *name ? name : NULL, error);
    json_t *library = found || *name ? NULL : pt_library_list(error);
    for (size_t i = 0; !found && i < json_array_size(library); i++)
        found = find_real(model, pt_json_text_at(json_array_get(library, i), "name"), error);
    json_decref(library);
    return found;
}

bool pt_conversation_check_model(const json_t *conversation, pt_error *error) {
    const char *model = pt_json_span_at(conversation, "model").data;
    return is_real(model, model, error);
}

bool pt_conversation_has_tools(const json_t *conversation) {
    const json_t *chosen = pt_json_member(json_object_get(conversation, "settings"), "tools");
    if (chosen)
        return json_is_true(chosen);
    pt_chat_format *format = read_format(
        &(pt_model_file){0}, pt_json_text_at(conversation, "model"), NULL, &(pt_error){0});
    bool known = format && pt_chat_format_knows_tools(format);
    pt_chat_format_free(format);
    return known;
}

// A message that failed stays out, since it may be what failed. Without tools, so do their calls.
static bool show_message(pt_chat *chat, const json_t *message) {
    bool is_tool = pt_has_role(message, "tool");
    json_t *calls = json_object_get(message, "tool_calls");
    bool only_calls = calls && !pt_json_span_at(message, "content").size;
    if (json_object_get(message, "error") || (!chat->tools && (is_tool || only_calls)))
        return true;
    return json_array_append_new(chat->messages,
                                 json_pack("{s:O, s:O, s:O*, s:O*, s:O*, s:O*}", "role",
                                           json_object_get(message, "role"), "content",
                                           json_object_get(message, "content"), "reasoning_content",
                                           json_object_get(message, "reasoning_content"),
                                           "tool_calls", chat->tools ? calls : NULL, "tool_call_id",
                                           json_object_get(message, "tool_call_id"), "name",
                                           json_object_get(message, "name"))) == 0;
}

bool pt_conversation_request(pt_request *request, const json_t *conversation, size_t count,
                             json_t *newest, pt_error *error) {
    const json_t *settings = json_object_get(conversation, "settings");
    pt_span system = pt_json_span_at(conversation, "system");
    *request = (pt_request){
        .model = pt_json_text_at(conversation, "model"),
        .chat = {.messages = system.size ? json_pack("[{s:s, s:s}]", "role", "system", "content",
                                                     system.data)
                                         : json_array(),
                 .tools = pt_conversation_has_tools(conversation) ? pt_builtin_tools() : NULL,
                 .thinking = pt_reply_thinking(settings)},
        .may_drop_turns = true,
        .decoding = pt_reply_decoding(settings)};
    const json_t *messages = json_object_get(conversation, "messages");
    bool built = request->chat.messages != NULL;
    for (size_t i = 0; built && i < count; i++)
        built = show_message(&request->chat, json_array_get(messages, i));
    return (built && (!newest || show_message(&request->chat, newest))) ||
           PT_FAIL(error, "out of memory for a chat of %zu messages", count);
}

void pt_conversation_request_release(pt_request *request) {
    json_decref(request->chat.messages);
    json_decref(request->chat.tools);
}

bool pt_conversation_expect(pt_runner *runner, const json_t *conversation, pt_error *error) {
    size_t count = json_array_size(json_object_get(conversation, "messages"));
    pt_request request;
    bool expected = pt_conversation_request(&request, conversation, count, NULL, error) &&
                    pt_runner_expect(runner, request.model, &request.chat, error);
    pt_conversation_request_release(&request);
    return expected;
}

bool pt_conversation_delete(const pt_database *database, int64_t id, pt_runner *runner,
                            pt_error *error) {
    if (!pt_saved_states_clear(error))
        return false;
    if (runner)
        pt_runner_unload(runner);
    return pt_conversation_erase(database, id, error);
}
