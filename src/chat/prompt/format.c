#include "chat/prompt/format.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "chat/syntax/scanner.h"
#include "gguf/format.h"
#include "gguf/reader.h"

bool pt_chat_template_render(const pt_chat_format *format, const pt_chat_template *template,
                             json_t *messages, json_t *tools, json_t *variables,
                             pt_marked_text *output, pt_error *error) {
    json_t *no_tools = template->needs_tool_list ? json_array() : json_null();
    json_t *plain = json_pack("{sn}", "documents");
    bool ok = (!variables || json_object_update(plain, variables) == 0) &&
              json_object_set(plain, "messages", messages) == 0 &&
              json_object_set(plain, "tools", tools ? tools : no_tools) == 0;
    json_decref(no_tools);
    const char *name;
    json_t *value;
    json_object_foreach(format->variables, name, value) json_object_del(plain, name);
    pt_template_input input = {.markup = format->variables,
                               .plain = plain,
                               .now = format->time_is_fixed ? format->fixed_time : time(NULL)};
    pt_marked_text_free(output);
    ok = ok ? pt_template_render(template->compiled, &input, output, error)
            : PT_FAIL(error, "out of memory for the template's variables");
    json_decref(plain);
    return ok;
}

#define TURN(role, content) "{\"role\":\"" role "\",\"content\":\"" content "\"}"
#define QUESTION TURN("user", "Question")
#define SYSTEM TURN("system", "FirstRule")
#define ID "\"a1b2c3d4e\""

static const char probe_tools[] =
    "[{\"type\":\"function\",\"function\":{\"name\":\"F\",\"description\":\"Purpose\","
    "\"parameters\":{\"type\":\"object\",\"required\":[\"K\"],"
    "\"properties\":{\"K\":{\"type\":\"string\",\"description\":\"Key\"}}}}}]";

static const char probe_round_trip[] =
    "[" QUESTION ",{\"role\":\"assistant\",\"content\":\"\",\"tool_calls\":[{\"id\":" ID
    ",\"type\":\"function\",\"function\":{\"name\":\"F\",\"arguments\":{\"K\":\"TheValue\"}}}]},"
    "{\"role\":\"tool\",\"tool_call_id\":" ID ",\"name\":\"F\",\"content\":\"TheResult\"}]";

// Whether the template takes these messages, and writes `sample` among its white space.
static bool writes(const pt_chat_format *format, const pt_chat_template *template,
                   const char *messages_json, const char *tools_json, const char *sample) {
    json_t *messages = json_loads(messages_json, 0, NULL);
    json_t *tools = tools_json ? json_loads(tools_json, 0, NULL) : NULL;
    pt_marked_text output = {0};
    bool rendered =
        pt_chat_template_render(format, template, messages, tools, NULL, &output, &(pt_error){0});
    pt_span dense = {output.text.data, 0};
    for (size_t i = 0; i < output.text.size; i++)
        if (!pt_is_space(output.text.data[i]))
            output.text.data[dense.size++] = output.text.data[i];
    bool found = rendered && pt_span_find(dense, pt_span_of(sample));
    pt_marked_text_free(&output);
    json_decref(messages);
    json_decref(tools);
    return found;
}

static const char probe_system_tools[] =
    "[{\"role\":\"system\",\"content\":\"\",\"tools\":\"Purpose\"}," QUESTION "]";

static void probe_tool_use(const pt_chat_format *format, pt_chat_template *template) {
    bool in_system = !writes(format, template, "[" QUESTION "]", probe_tools, "Purpose");
    const char *listing = in_system ? probe_system_tools : "[" QUESTION "]";
    if (in_system && !writes(format, template, listing, NULL, "Purpose"))
        return;
    bool writes_calls = writes(format, template, probe_round_trip, probe_tools, "TheValue");
    for (size_t i = 0; i < PT_CALL_SYNTAX_COUNT && !template->syntax; i++) {
        const pt_call_syntax *syntax = &pt_call_syntaxes[i];
        const char *sample = writes_calls ? syntax->call_sample : syntax->list_sample;
        const char *messages = writes_calls ? probe_round_trip : listing;
        if (sample && writes(format, template, messages, probe_tools, sample))
            template->syntax = syntax;
    }
    if (!template->syntax)
        return;
    template->tools_in_system = in_system;
    template->writes_calls = writes_calls;
    template->writes_results = writes(format, template, probe_round_trip, probe_tools, "TheResult");
}

static bool add_template(pt_chat_format *format, pt_chat_template *template, pt_span source,
                         pt_error *error) {
    static const char two_systems[] =
        "[" SYSTEM "," QUESTION
        "," TURN("assistant", "Answer") "," TURN("system", "LaterRule") "," QUESTION "]";
    if (!pt_span_trim(source).size)
        return PT_FAIL(error, "the template is empty");
    template->compiled = pt_template_compile(source, error);
    if (!template->compiled)
        return false;
    pt_buffer_add(&format->markup, source);
    template->needs_tool_list = !writes(format, template, "[" QUESTION "]", NULL, "Question");
    template->has_system = writes(format, template, "[" SYSTEM "," QUESTION "]", NULL, "FirstRule");
    template->has_later_system = writes(format, template, two_systems, NULL, "FirstRule") &&
                                 writes(format, template, two_systems, NULL, "LaterRule");
    probe_tool_use(format, template);
    return pt_buffer_check(&format->markup, error);
}

static void add_markers(pt_buffer *markup) {
    pt_buffer_print(markup, "%s%s%s", pt_think_tags.open, pt_think_tags.close, PT_RESULT_CLOSE);
    for (size_t i = 0; i < PT_CALL_SYNTAX_COUNT; i++) {
        const pt_call_syntax *syntax = &pt_call_syntaxes[i];
        pt_buffer_add(markup, pt_syntax_text(syntax->open));
        pt_buffer_add(markup, pt_syntax_text(syntax->close));
        pt_buffer_add(markup, pt_syntax_text(syntax->result_open));
    }
}

pt_chat_format *pt_chat_format_create(pt_span template, pt_span bos, pt_span eos, pt_error *error) {
    pt_chat_format *format = pt_allocate(1, sizeof *format, error);
    if (!format)
        return NULL;
    format->thinking = pt_think_syntax_find(template);
    format->variables =
        json_pack("{ss% ss% sb}", "bos_token", bos.size ? bos.data : "", bos.size, "eos_token",
                  eos.size ? eos.data : "", eos.size, "add_generation_prompt", true);
    add_markers(&format->markup);
    pt_buffer_add(&format->markup, bos);
    pt_buffer_add(&format->markup, eos);
    if (format->variables ? add_template(format, &format->usual, template, error)
                          : PT_FAIL(error, "the start and end tokens must be UTF-8"))
        return format;
    pt_chat_format_free(format);
    return NULL;
}

void pt_chat_format_free(pt_chat_format *format) {
    if (!format)
        return;
    pt_template_free(format->usual.compiled);
    pt_template_free(format->with_tools.compiled);
    json_decref(format->variables);
    pt_buffer_free(&format->markup);
    free(format);
}

bool pt_chat_format_knows_tools(const pt_chat_format *format) {
    return format->usual.syntax || format->with_tools.syntax;
}

void pt_chat_format_fix_time(pt_chat_format *format, time_t now) {
    format->time_is_fixed = true;
    format->fixed_time = now;
}

#define KEY(name) "tokenizer.ggml." name

typedef struct chat_keys {
    pt_span template, tool_template;
    pt_span *tokens;
    size_t token_count;
    int32_t *types;
    size_t type_count;
    uint32_t bos, eos;
    bool adds_bos, adds_eos;
} chat_keys;

static bool read_keys(chat_keys *keys, const pt_gguf *file, pt_error *error) {
    pt_span model = {0};
    if (!pt_gguf_get_string(file, KEY("model"), PT_OPTIONAL, &model, error))
        return false;
    bool is_sentencepiece = pt_span_is(model, "llama");
    keys->adds_bos = is_sentencepiece;
    keys->bos = is_sentencepiece ? 1 : UINT32_MAX;
    keys->eos = is_sentencepiece ? 2 : UINT32_MAX;
    return pt_gguf_get_string(file, "tokenizer.chat_template", PT_OPTIONAL, &keys->template,
                              error) &&
           pt_gguf_get_string(file, "tokenizer.chat_template.tool_use", PT_OPTIONAL,
                              &keys->tool_template, error) &&
           pt_gguf_get_strings(file, KEY("tokens"), PT_REQUIRED, &keys->tokens, &keys->token_count,
                               error) &&
           pt_gguf_get_i32s(file, KEY("token_type"), PT_OPTIONAL, &keys->types, &keys->type_count,
                            error) &&
           pt_gguf_get_u32(file, KEY("bos_token_id"), PT_OPTIONAL, &keys->bos, error) &&
           pt_gguf_get_u32(file, KEY("eos_token_id"), PT_OPTIONAL, &keys->eos, error) &&
           pt_gguf_get_bool(file, KEY("add_bos_token"), PT_OPTIONAL, &keys->adds_bos, error) &&
           pt_gguf_get_bool(file, KEY("add_eos_token"), PT_OPTIONAL, &keys->adds_eos, error);
}

static pt_span token_text(const chat_keys *keys, uint32_t token) {
    return token < keys->token_count ? keys->tokens[token] : pt_span_of("");
}

// The count of tokens if there is none.
static size_t find_token(const chat_keys *keys, const char *text) {
    size_t token = 0;
    while (token < keys->token_count && !pt_span_is(keys->tokens[token], text))
        token++;
    return token;
}

static bool fall_back_to_chatml(chat_keys *keys, pt_error *error) {
    keys->template =
        pt_span_of("{% for message in messages %}"
                   "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
                   "{% endfor %}{{ '<|im_start|>assistant\\n' }}");
    return (find_token(keys, "<|im_start|>") < keys->token_count &&
            find_token(keys, "<|im_end|>") < keys->token_count) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST,
                     "the model has none, nor ChatML's tokens, so it can only continue a text");
}

static pt_chat_format *format_of_keys(chat_keys *keys, pt_error *error) {
    if (!keys->template.size)
        keys->template = keys->tool_template;
    if (!keys->template.size && !fall_back_to_chatml(keys, error))
        return NULL;
    pt_chat_format *format = pt_chat_format_create(keys->template, token_text(keys, keys->bos),
                                                   token_text(keys, keys->eos), error);
    if (!format)
        return NULL;
    format->tokenizer_adds_eos = keys->adds_eos;
    format->needs_our_bos = keys->adds_bos && keys->adds_eos;
    size_t close = format->thinking ? find_token(keys, format->thinking->close) : SIZE_MAX;
    format->thinking_ends_in_control =
        close < keys->type_count && keys->types[close] == PT_TOKEN_CONTROL;
    if (!keys->tool_template.size ||
        add_template(format, &format->with_tools, keys->tool_template, error))
        return format;
    pt_chat_format_free(format);
    return NULL;
}

pt_chat_format *pt_chat_format_of_model(const char *path, pt_error *error) {
    pt_gguf *file = pt_gguf_open(path, error);
    chat_keys keys = {0};
    pt_chat_format *format = NULL;
    if (file && read_keys(&keys, file, error)) {
        format = format_of_keys(&keys, error);
        if (!format)
            pt_error_prefix(error, "%s: chat template", path);
    }
    free(keys.tokens);
    free(keys.types);
    pt_gguf_close(file);
    return format;
}
