#include "chat/openai/request.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "chat/openai/field.h"

enum { DEFAULT_TEXT_TOKENS = 16 }; // OpenAI's, for /v1/completions.

static pt_chat *chat_of(const pt_field *field) {
    return &field->asked->request.chat;
}

static pt_decoding *decoding_of(const pt_field *field) {
    return &field->asked->request.decoding;
}

static bool read_model(const pt_field *model) {
    if (json_is_string(model->value) && json_string_length(model->value) == 0)
        return true;
    return pt_field_name(model, &model->asked->request.model);
}

static bool read_prompt_tokens(const pt_field *list, pt_tokens *tokens) {
    size_t count = json_array_size(list->value);
    if (count == 0)
        return pt_field_refuse(list, "must be a string or a list of tokens");
    tokens->items = pt_allocate(count, sizeof *tokens->items, list->error);
    while (tokens->items && tokens->count < count) {
        pt_field item = pt_field_item(list, tokens->count);
        size_t token;
        if (!pt_field_count(&item, 0, INT32_MAX, &token))
            return false;
        tokens->items[tokens->count++] = (pt_token)token;
    }
    return tokens->items;
}

static bool read_prompt(const pt_field *field, pt_openai_prompt *prompt) {
    prompt->text = pt_json_span(field->value);
    return json_is_string(field->value) || read_prompt_tokens(field, &prompt->tokens);
}

static bool read_prompts(const pt_field *field) {
    pt_openai_request *asked = field->asked;
    const json_t *first = json_array_get(field->value, 0);
    if (!json_is_string(first) && !json_is_array(first))
        return read_prompt(field, asked->prompts);
    size_t count = json_array_size(field->value);
    if (count > PT_MAX_CHOICES)
        return pt_field_refuse(field, "holds %zu prompts; the limit is %d", count, PT_MAX_CHOICES);
    asked->prompt_count = count;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        pt_field item = pt_field_item(field, i);
        ok = read_prompt(&item, &asked->prompts[i]);
    }
    return ok;
}

static bool read_choice_count(const pt_field *field) {
    pt_openai_request *asked = field->asked;
    return pt_field_count(field, 1, PT_MAX_CHOICES / (int)asked->prompt_count,
                          &asked->choices_each);
}

static bool read_parallel_calls(const pt_field *field) {
    bool parallel;
    bool ok = pt_field_flag(field, &parallel);
    chat_of(field)->single_call |= !parallel;
    return ok;
}

static bool read_response_format(const pt_field *format) {
    enum { TEXT, OBJECT, SCHEMA };
    pt_field type_field = pt_field_member(format, "type");
    size_t type;
    if (!pt_field_expect(format, JSON_OBJECT) ||
        !pt_field_word(&type_field, "text, json_object, json_schema", &type))
        return false;
    if (type == TEXT)
        return true;
    // llama.cpp takes a schema beside "json_object".
    pt_field holder = type == SCHEMA ? pt_field_member(format, "json_schema") : *format;
    pt_field schema = pt_field_member(&holder, "schema");
    if ((type == SCHEMA || schema.value) &&
        !(pt_field_expect(&holder, JSON_OBJECT) && pt_field_expect(&schema, JSON_OBJECT)))
        return false;
    chat_of(format)->schema =
        schema.value ? json_incref(schema.value) : json_pack("{ss}", "type", "object");
    return pt_field_made(format, chat_of(format)->schema);
}

static bool read_reasoning_effort(const pt_field *effort) {
    enum { NONE, MINIMAL };
    size_t level;
    if (!pt_field_word(effort, "none, minimal, low, medium, high, xhigh, max", &level))
        return false;
    pt_chat *chat = chat_of(effort);
    chat->thinking = level <= MINIMAL ? PT_THINKING_OFF : PT_THINKING_ON;
    chat->variables = json_pack("{sO}", "reasoning_effort", effort->value);
    return pt_field_made(effort, chat->variables);
}

static bool read_template_variables(const pt_field *variables) {
    pt_chat *chat = chat_of(variables);
    pt_field thinking = pt_field_member(variables, "enable_thinking");
    bool thinks = false;
    if (!pt_field_expect(variables, JSON_OBJECT) ||
        (thinking.value && !pt_field_flag(&thinking, &thinks)))
        return false;
    if (thinking.value)
        chat->thinking = thinks ? PT_THINKING_ON : PT_THINKING_OFF;
    json_object_del(variables->value, "enable_thinking");
    if (!chat->variables)
        chat->variables = json_object();
    return json_object_update(chat->variables, variables->value) == 0 ||
           pt_field_made(variables, NULL);
}

static bool read_max_tokens(const pt_field *field) {
    return pt_field_count(field, -1, INT32_MAX, &decoding_of(field)->max_tokens);
}

// No reply can hold an empty string, so it stops nothing.
static bool add_stop(const pt_field *stop) {
    pt_stops *stops = &stop->asked->request.stops;
    pt_span text = pt_json_span(stop->value);
    if (text.size > PT_MAX_STOP_BYTES)
        return pt_field_refuse(stop, "has %zu bytes; the limit is %d", text.size,
                               PT_MAX_STOP_BYTES);
    if (text.size)
        stops->items[stops->count++] = text;
    return pt_field_expect(stop, JSON_STRING);
}

static bool read_stops(const pt_field *stops) {
    if (!json_is_array(stops->value))
        return add_stop(stops);
    size_t count = json_array_size(stops->value);
    bool ok = count <= PT_MAX_STOPS ||
              pt_field_refuse(stops, "has %zu strings; the limit is %d", count, PT_MAX_STOPS);
    for (size_t i = 0; ok && i < count; i++) {
        pt_field stop = pt_field_item(stops, i);
        ok = add_stop(&stop);
    }
    return ok;
}

// To llama.cpp's clients, -1 means a fresh one.
static bool read_seed(const pt_field *seed) {
    if (!json_is_integer(seed->value))
        return pt_field_refuse(seed, "must be a whole number");
    if (json_integer_value(seed->value) != -1)
        decoding_of(seed)->sampling.seed = (uint64_t)json_integer_value(seed->value);
    return true;
}

static bool read_top_k(const pt_field *field) {
    size_t *top_k = &decoding_of(field)->sampling.top_k;
    bool ok = pt_field_count(field, -1, INT32_MAX, top_k);
    if (*top_k == SIZE_MAX)
        *top_k = 0;
    return ok;
}

static bool read_penalty_window(const pt_field *field) {
    return pt_field_count(field, -1, INT32_MAX, &decoding_of(field)->sampling.penalty_window);
}

static bool read_biases(const pt_field *biases) {
    if (!pt_field_expect(biases, JSON_OBJECT))
        return false;
    pt_token_bias *items =
        pt_allocate(json_object_size(biases->value), sizeof *items, biases->error);
    if (!items)
        return false;
    pt_sampling *sampling = &decoding_of(biases)->sampling;
    sampling->biases = biases->asked->biases = items;
    const char *key;
    json_t *value;
    json_object_foreach(biases->value, key, value) {
        size_t digits = strspn(key, "0123456789");
        if (digits == 0 || digits > 9 || key[digits])
            return pt_field_refuse(biases, "has the key '%.40s', which is no token's number", key);
        pt_field bias = pt_field_member(biases, key);
        pt_token_bias *item = &items[sampling->bias_count++];
        item->token = (pt_token)strtol(key, NULL, 10);
        if (!pt_field_real(&bias, -100, 100, &item->bias))
            return false;
    }
    return true;
}

static bool read_logprobs(const pt_field *field) {
    return pt_field_flag(field, &decoding_of(field)->logprobs);
}

static bool read_alternatives(const pt_field *field) {
    pt_decoding *decoding = decoding_of(field);
    decoding->logprobs |= field->asked->endpoint == PT_OPENAI_TEXT;
    return pt_field_count(field, 0, PT_MAX_ALTERNATIVES, &decoding->alternatives) &&
           (decoding->logprobs || decoding->alternatives == 0 ||
            pt_field_refuse(field, "needs 'logprobs' to be true"));
}

static bool read_speculation(const pt_field *field) {
    bool speculates;
    bool ok = pt_field_flag(field, &speculates);
    decoding_of(field)->no_speculation = !speculates;
    return ok;
}

static bool read_ignore_eos(const pt_field *field) {
    const pt_chat *chat = chat_of(field);
    bool *never_ends = &decoding_of(field)->never_ends;
    return pt_field_flag(field, never_ends) &&
           (!*never_ends || (!chat->schema && chat->tool_choice != PT_TOOLS_REQUIRED) ||
            pt_field_refuse(field, "cannot go with a schema or a required call, which must end"));
}

static bool read_stream(const pt_field *field) {
    return pt_field_flag(field, &field->asked->stream);
}

static bool read_stream_options(const pt_field *options) {
    pt_field usage = pt_field_member(options, "include_usage");
    return pt_field_expect(options, JSON_OBJECT) &&
           (!usage.value || pt_field_flag(&usage, &options->asked->stream_usage));
}

typedef struct rule {
    const char *name;
    pt_openai_endpoint only; // 0 for both.
    bool required;
    // One of these, or none for a field that cannot change the answer.
    bool (*read)(const pt_field *field);
    struct {
        size_t offset; // In pt_sampling.
        double least, most;
    } real;
    const char *neutral; // For what we lack: the JSON of the one value that asks for nothing.
} rule;

#define SAMPLING(member, least, most) .real = {offsetof(pt_sampling, member), least, most}

// They are read in this order, so a later one prevails.
static const rule rules[] = {
    {"model", .read = read_model},
    {"messages", PT_OPENAI_CHAT, .required = true, .read = pt_openai_read_messages},
    {"prompt", PT_OPENAI_TEXT, .required = true, .read = read_prompts},
    {"n", .read = read_choice_count},
    {"tools", PT_OPENAI_CHAT, .read = pt_openai_read_tools},
    {"tool_choice", PT_OPENAI_CHAT, .read = pt_openai_read_tool_choice},
    {"parallel_tool_calls", PT_OPENAI_CHAT, .read = read_parallel_calls},
    {"response_format", PT_OPENAI_CHAT, .read = read_response_format},
    {"reasoning_effort", PT_OPENAI_CHAT, .read = read_reasoning_effort},
    {"chat_template_kwargs", PT_OPENAI_CHAT, .read = read_template_variables},
    {"ignore_eos", .read = read_ignore_eos},
    {"n_predict", .read = read_max_tokens},
    {"max_tokens", .read = read_max_tokens},
    {"max_completion_tokens", .read = read_max_tokens},
    {"stop", .read = read_stops},
    {"seed", .read = read_seed},
    {"temperature", SAMPLING(temperature, 0, 2)},
    {"top_k", .read = read_top_k},
    {"top_p", SAMPLING(top_p, 0, 1)},
    {"min_p", SAMPLING(min_p, 0, 1)},
    {"frequency_penalty", SAMPLING(frequency_penalty, -2, 2)},
    {"presence_penalty", SAMPLING(presence_penalty, -2, 2)},
    {"repetition_penalty", SAMPLING(repeat_penalty, 0.001, 1000)},
    {"repeat_penalty", SAMPLING(repeat_penalty, 0.001, 1000)},
    {"repeat_last_n", .read = read_penalty_window},
    {"logit_bias", .read = read_biases},
    {"logprobs", PT_OPENAI_CHAT, .read = read_logprobs},
    {"top_logprobs", PT_OPENAI_CHAT, .read = read_alternatives},
    {"logprobs", PT_OPENAI_TEXT, .read = read_alternatives},
    {"speculation", .read = read_speculation},
    {"stream", .read = read_stream},
    {"stream_options", .read = read_stream_options},

    {"best_of", .neutral = "1"},
    {"echo", .neutral = "false"},
    {"suffix", .neutral = "\"\""},
    {"modalities", .neutral = "[\"text\"]"},
    {"verbosity", .neutral = "\"medium\""},
    {"functions", .neutral = "[]"},
    {"function_call", .neutral = "\"none\""},
    // Clients that know llama.cpp or vLLM send these at their defaults.
    {"grammar", .neutral = "\"\""},
    {"typical_p", .neutral = "1"},
    {"typ_p", .neutral = "1"},
    {"tfs_z", .neutral = "1"},
    {"top_a", .neutral = "0"},
    {"top_n_sigma", .neutral = "-1"},
    {"mirostat", .neutral = "0"},
    {"dynatemp_range", .neutral = "0"},
    {"xtc_probability", .neutral = "0"},
    {"dry_multiplier", .neutral = "0"},
    {"n_probs", .neutral = "0"},
    {"min_tokens", .neutral = "0"},
    {"stop_token_ids", .neutral = "[]"},
    {"skip_special_tokens", .neutral = "true"},
    {"add_generation_prompt", .neutral = "true"},
    {"continue_final_message", .neutral = "false"},
    {"include_reasoning", .neutral = "true"},
    {"reasoning_format", .neutral = "\"auto\""},

    // These only adjust a sampler that is held off above.
    {.name = "mirostat_tau"},
    {.name = "mirostat_eta"},
    {.name = "dynatemp_exponent"},
    {.name = "xtc_threshold"},
    {.name = "dry_base"},
    {.name = "dry_allowed_length"},
    {.name = "dry_penalty_last_n"},
    {.name = "dry_sequence_breakers"},

    {.name = "user"},
    {.name = "safety_identifier"},
    {.name = "store"},
    {.name = "metadata"},
    {.name = "service_tier"},
    {.name = "prediction"},
    {.name = "prompt_cache_key"},
    {.name = "prompt_cache_options"},
    {.name = "prompt_cache_retention"},
    {.name = "cache_prompt"},
    {.name = "id_slot"},
    {.name = "timings_per_token"},
    {.name = "return_progress"},
    {.name = "keep_alive"},
    {.name = "usage"},
    {.name = "request_id"},
    {.name = "session_id"},
    {.name = "chat_id"},
};

static bool is_neutral(const pt_field *field, const char *text) {
    json_t *neutral = json_loads(text, JSON_DECODE_ANY, NULL);
    bool same = json_is_number(neutral) && json_is_number(field->value)
                    ? json_number_value(neutral) == json_number_value(field->value)
                    : json_equal(neutral, field->value);
    json_decref(neutral);
    return same || pt_field_refuse(field, "is not supported, except as %s", text);
}

static bool apply(const rule *how, const pt_field *field) {
    if (!field->value)
        return !how->required || pt_field_refuse(field, "is required");
    if (how->read)
        return how->read(field);
    if (how->neutral)
        return is_neutral(field, how->neutral);
    void *real = (char *)&decoding_of(field)->sampling + how->real.offset;
    return how->real.most == 0 || pt_field_real(field, how->real.least, how->real.most, real);
}

static bool applies(const rule *how, pt_openai_endpoint endpoint) {
    return !how->only || how->only == endpoint;
}

static bool is_known(const char *name, pt_openai_endpoint endpoint) {
    for (size_t i = 0; i < PT_COUNT(rules); i++)
        if (applies(&rules[i], endpoint) && strcmp(rules[i].name, name) == 0)
            return true;
    return false;
}

static bool read_fields(const pt_field *body) {
    pt_openai_endpoint endpoint = body->asked->endpoint;
    for (size_t i = 0; i < PT_COUNT(rules); i++) {
        pt_field field = pt_field_member(body, rules[i].name);
        if (applies(&rules[i], endpoint) && !apply(&rules[i], &field))
            return false;
    }
    const char *name;
    json_t *value;
    json_object_foreach(body->value, name, value) {
        pt_field field = pt_field_member(body, name);
        if (field.value && !is_known(name, endpoint))
            return pt_field_refuse(&field, "is not supported, and might change the answer");
    }
    return true;
}

bool pt_openai_request_read(pt_openai_request *asked, pt_openai_endpoint endpoint, pt_span json,
                            pt_error *error) {
    *asked = (pt_openai_request){.prompt_count = 1, .choices_each = 1, .endpoint = endpoint};
    pt_decoding *decoding = &asked->request.decoding;
    decoding->max_tokens = endpoint == PT_OPENAI_TEXT ? DEFAULT_TEXT_TOKENS : SIZE_MAX;
    decoding->sampling = PT_DEFAULT_SAMPLING;
    decoding->sampling.seed = pt_fresh_seed();

    size_t mark = json.size >= 3 && memcmp(json.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t fault;
    asked->body = json_loadb(json.data + mark, json.size - mark, JSON_ALLOW_NUL, &fault);
    if (!asked->body)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the request is not JSON: line %d, column %d: %s",
                         fault.line, fault.column, fault.text);
    if (!json_is_object(asked->body))
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the request must be a JSON object");
    return read_fields(&(pt_field){.value = asked->body, .asked = asked, .error = error});
}

pt_request pt_openai_request_choice(const pt_openai_request *asked, size_t index) {
    const pt_openai_prompt *prompt = &asked->prompts[index / asked->choices_each];
    pt_request request = asked->request;
    request.text = prompt->text;
    request.tokens = prompt->tokens;
    request.decoding.sampling.seed += index % asked->choices_each;
    return request;
}

void pt_openai_request_free(pt_openai_request *asked) {
    pt_chat *chat = &asked->request.chat;
    json_decref(chat->messages);
    json_decref(chat->tools);
    json_decref(chat->schema);
    json_decref(chat->variables);
    json_decref(asked->body);
    for (size_t i = 0; i < asked->prompt_count; i++)
        free(asked->prompts[i].tokens.items);
    free(asked->biases);
    *asked = (pt_openai_request){0};
}
