#include "server/logprobs.h"

#include <math.h>

#include "base/buffer.h"

static size_t count_characters(pt_span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += (text.data[i] & 0xc0) != 0x80;
    return count;
}

pt_logprobs pt_logprobs_start(pt_openai_endpoint endpoint, pt_span prompt) {
    return (pt_logprobs){endpoint, .offset = count_characters(prompt)};
}

// OpenAI spells a piece that splits a character as "bytes:\xf0\x9f".
static json_t *spell(pt_span piece) {
    json_t *text = json_stringn(piece.size ? piece.data : "", piece.size);
    if (text)
        return text;
    pt_buffer escaped = {0};
    pt_buffer_add_text(&escaped, "bytes:");
    for (size_t i = 0; i < piece.size; i++)
        pt_buffer_print(&escaped, "\\x%02x", (unsigned char)piece.data[i]);
    text = escaped.failed ? NULL : json_string(escaped.data);
    pt_buffer_free(&escaped);
    return text;
}

// JSON has no infinity, and OpenAI writes this instead.
static json_t *logprob_of(const pt_option *option) {
    return json_real(fmax(option->logprob, -9999));
}

static json_t *describe(const pt_option *option) {
    json_t *bytes = json_array();
    for (size_t i = 0; i < option->piece.size; i++)
        json_array_append_new(bytes, json_integer((unsigned char)option->piece.data[i]));
    return json_pack("{so so so}", "token", spell(option->piece), "logprob", logprob_of(option),
                     "bytes", bytes);
}

static bool append(json_t *lists, const char *name, json_t *value) {
    if (!json_object_get(lists, name))
        json_object_set_new(lists, name, json_array());
    return json_array_append_new(json_object_get(lists, name), value) == 0;
}

static bool add_for_chat(json_t *lists, const pt_written *written) {
    json_t *token = describe(&written->chosen);
    bool ok = append(lists, "content", token) &&
              json_object_set_new(token, "top_logprobs", json_array()) == 0;
    for (size_t i = 0; ok && i < written->alternative_count; i++)
        ok = append(token, "top_logprobs", describe(&written->alternatives[i]));
    return ok;
}

static bool put_option(json_t *options, const pt_option *option) {
    json_t *token = spell(option->piece);
    pt_span key = pt_json_span(token);
    bool ok = token && (json_object_getn(options, key.data, key.size) ||
                        json_object_setn_new(options, key.data, key.size, logprob_of(option)) == 0);
    json_decref(token);
    return ok;
}

// Here the alternatives always include the chosen token.
static bool add_for_text(json_t *lists, const pt_written *written, size_t offset) {
    json_t *options = json_object();
    bool ok = append(lists, "top_logprobs", options);
    for (size_t i = 0; ok && i < written->alternative_count; i++)
        ok = put_option(options, &written->alternatives[i]);
    return ok && put_option(options, &written->chosen) &&
           append(lists, "tokens", spell(written->chosen.piece)) &&
           append(lists, "token_logprobs", logprob_of(&written->chosen)) &&
           append(lists, "text_offset", pt_json_count(offset, true));
}

bool pt_logprobs_add(pt_logprobs *logprobs, const pt_written *written) {
    if (!logprobs->listed)
        logprobs->listed = json_object();
    if (logprobs->endpoint == PT_OPENAI_CHAT)
        return add_for_chat(logprobs->listed, written);
    size_t offset = logprobs->offset;
    logprobs->offset += written->is_control ? 0 : count_characters(written->chosen.piece);
    return add_for_text(logprobs->listed, written, offset);
}

json_t *pt_logprobs_take(pt_logprobs *logprobs) {
    json_t *listed = logprobs->listed;
    logprobs->listed = NULL;
    return listed;
}
