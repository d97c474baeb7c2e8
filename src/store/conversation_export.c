#include "store/conversation_export.h"

#include <fnmatch.h>

#include "store/conversations.h"

void pt_describe_call(const json_t *call, pt_buffer *text) {
    const json_t *function = json_object_get(call, "function");
    pt_buffer_add(text, pt_json_span_at(function, "name"));
    pt_buffer_add_text(text, " ");
    pt_json_write(text, json_object_get(function, "arguments"), JSON_REAL_PRECISION(9));
}

// A paragraph with `margin` before each line. A reply that was cut short can leave a code block
// open, which would swallow the rest of the document.
static void add_block(pt_buffer *text, const char *margin, pt_span block) {
    bool in_code = false;
    if (block.size)
        pt_buffer_add_text(text, "\n");
    for (size_t at = 0; at < block.size;) {
        const char *line = block.data + at;
        const char *end = memchr(line, '\n', block.size - at);
        size_t size = end ? (size_t)(end - line) : block.size - at;
        in_code ^= strncmp(line, "```", 3) == 0;
        pt_buffer_add_text(text, margin);
        pt_buffer_add(text, (pt_span){line, size});
        pt_buffer_add_text(text, "\n");
        at += size + 1;
    }
    if (in_code && !*margin)
        pt_buffer_add_text(text, "```\n");
}

static void add_message(pt_buffer *text, const json_t *message) {
    bool is_tool = pt_has_role(message, "tool");
    pt_buffer_print(text, "\n## %s\n",
                    is_tool                        ? "Tool"
                    : pt_has_role(message, "user") ? "User"
                                                   : "Assistant");
    add_block(text, "> ", pt_json_span_at(message, "reasoning_content"));
    add_block(text, is_tool ? "    " : "", pt_json_span_at(message, "content"));
    const json_t *calls = json_object_get(message, "tool_calls");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        pt_buffer_add_text(text, "\n    ");
        pt_describe_call(json_array_get(calls, i), text);
        pt_buffer_add_text(text, "\n");
    }
}

bool pt_conversation_markdown(const json_t *conversation, pt_buffer *text, pt_error *error) {
    pt_buffer_print(text, "# %s\n", pt_json_span_at(conversation, "title").data);
    pt_span system = pt_json_span_at(conversation, "system");
    if (system.size)
        pt_buffer_add_text(text, "\n## System\n");
    add_block(text, "", system);
    const json_t *messages = json_object_get(conversation, "messages");
    for (size_t i = 0; i < json_array_size(messages); i++)
        add_message(text, json_array_get(messages, i));
    return pt_buffer_check(text, error);
}

static bool as_json(const json_t *conversation, pt_buffer *text, pt_error *error) {
    pt_json_write(text, conversation, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    pt_buffer_add_text(text, "\n");
    return pt_buffer_check(text, error);
}

bool pt_conversation_export(const json_t *conversation, const char *path, pt_error *error) {
    if (lstat(path, &(struct stat){0}) == 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "%s exists, and an export replaces no file",
                         path);
    pt_buffer text = {0};
    pt_new_file file = {0};
    bool written = (fnmatch("*.json", path, FNM_CASEFOLD) == 0
                        ? as_json(conversation, &text, error)
                        : pt_conversation_markdown(conversation, &text, error)) &&
                   pt_new_file_open(&file, path, error) &&
                   pt_new_file_write(&file, text.data, text.size, error) &&
                   pt_new_file_commit(&file, error);
    pt_new_file_discard(&file);
    pt_buffer_free(&text);
    return written;
}
