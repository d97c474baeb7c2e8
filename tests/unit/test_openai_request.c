#include "base/numbers.h"
#include "base/random.h"
#include "chat/openai/request.h"
#include "support/check.h"

// These tests write JSON with ' for ".
static json_t *parse(const char *text) {
    char swapped[2048];
    assert_in_range(strlen(text), 0, sizeof swapped - 1);
    for (size_t i = 0; i <= strlen(text); i++)
        swapped[i] = text[i] == '\'' ? '"' : text[i];
    json_t *value = json_loads(swapped, 0, NULL);
    assert_non_null(value);
    return value;
}

static bool read_json(pt_openai_request *asked, pt_openai_endpoint endpoint, json_t *body,
                      pt_error *error) {
    char *text = json_dumps(body, 0);
    bool ok = pt_openai_request_read(asked, endpoint, pt_span_of(text), error);
    free(text);
    json_decref(body);
    return ok;
}

static pt_openai_request accepted(pt_openai_endpoint endpoint, const char *text) {
    pt_openai_request asked;
    pt_error error;
    if (!read_json(&asked, endpoint, parse(text), &error))
        fail_msg("%s", error.message);
    return asked;
}

static void assert_json(const json_t *value, const char *text) {
    json_t *expected = parse(text);
    if (!json_equal(value, expected))
        fail_msg("%s", json_dumps(value, JSON_ENCODE_ANY));
    json_decref(expected);
}

#define HELLO "'messages': [{'role': 'user', 'content': 'Hi'}]"
#define TOOL(name) "{'type': 'function', 'function': {'name': '" name "'}}"

static const char everything[] =
    "{'messages': ["
    " {'role': 'developer', 'content': [{'type': 'text', 'text': 'a'},"
    "                                   {'type': 'text', 'text': 'b'}]},"
    " {'role': 'user', 'content': 'c', 'name': 'Ann'},"
    " {'role': 'assistant', 'content': null, 'refusal': null, 'annotations': [],"
    "  'reasoning_content': 'd', 'tool_calls': ["
    "   {'id': '1', 'type': 'function', 'function': {'name': 'f', 'arguments': '{\\'x\\': 1}'}},"
    "   {'id': '2', 'function': {'name': 'g', 'arguments': ''}}]},"
    " {'role': 'tool', 'tool_call_id': '2', 'content': 'e'}],"
    "'tools': [" TOOL("f") "," TOOL(
        "g") "], 'parallel_tool_calls': false,"
             "'tool_choice': {'type': 'allowed_tools',"
             "                'allowed_tools': {'mode': 'required', 'tools': [" TOOL(
                 "g") "]}},"
                      "'response_format': {'type': 'json_schema', 'json_schema': {'schema': "
                      "{'type': 'null'}}},"
                      "'reasoning_effort': 'high', 'chat_template_kwargs': {'enable_thinking': "
                      "false, 'mood': 1},"
                      "'max_tokens': 5, 'max_completion_tokens': 7.0, 'stop': ['x', '', 'yz'], "
                      "'seed': 9,"
                      "'temperature': 0.5, 'top_k': -1, 'top_p': 0.25, 'min_p': 0, "
                      "'repeat_penalty': 1.5,"
                      "'frequency_penalty': -1, 'presence_penalty': 2, 'repeat_last_n': -1,"
                      "'logit_bias': {'17': -100}, 'logprobs': true, 'top_logprobs': 3, "
                      "'speculation': false,"
                      "'stream': true, 'stream_options': {'include_usage': true}, 'n': 1.0, "
                      "'user': 'u', 'audio': null}";

static void a_conversation_takes_the_shape_that_templates_expect(void **state) {
    (void)state;
    pt_openai_request asked = accepted(PT_OPENAI_CHAT, everything);
    const pt_chat *chat = &asked.request.chat;
    assert_json(
        chat->messages,
        "[{'role': 'system', 'content': 'a\\nb'},"
        " {'role': 'user', 'content': 'c', 'name': 'Ann'},"
        " {'role': 'assistant', 'content': '', 'reasoning_content': 'd', 'tool_calls': ["
        "  {'id': '1', 'type': 'function', 'function': {'name': 'f', 'arguments': {'x': 1}}},"
        "  {'id': '2', 'type': 'function', 'function': {'name': 'g', 'arguments': {}}}]},"
        " {'role': 'tool', 'content': 'e', 'tool_call_id': '2', 'name': 'g'}]");
    assert_json(chat->tools, "[" TOOL("g") "]");
    assert_json(chat->schema, "{'type': 'null'}");
    assert_json(chat->variables, "{'reasoning_effort': 'high', 'mood': 1}");
    assert_int_equal(chat->tool_choice, PT_TOOLS_REQUIRED);
    assert_int_equal(chat->thinking, PT_THINKING_OFF);
    assert_true(chat->single_call && !chat->required_tool);
    pt_openai_request_free(&asked);
}

static void each_setting_reaches_the_request(void **state) {
    (void)state;
    pt_openai_request asked = accepted(PT_OPENAI_CHAT, everything);
    const pt_decoding *decoding = &asked.request.decoding;
    const pt_sampling *sampling = &decoding->sampling;
    assert_true(decoding->max_tokens == 7 && decoding->no_speculation);
    assert_true(decoding->logprobs && decoding->alternatives == 3);
    assert_true(sampling->temperature == 0.5F && sampling->top_k == 0 && sampling->seed == 9);
    assert_true(sampling->top_p == 0.25F && sampling->min_p == 0);
    assert_true(sampling->repeat_penalty == 1.5F && sampling->penalty_window == SIZE_MAX);
    assert_true(sampling->frequency_penalty == -1 && sampling->presence_penalty == 2);
    assert_int_equal(sampling->bias_count, 1);
    assert_true(sampling->biases[0].token == 17 && sampling->biases[0].bias == -100);
    assert_true(asked.request.stops.count == 2 && pt_span_is(asked.request.stops.items[1], "yz"));
    assert_true(asked.stream && asked.stream_usage);
    pt_openai_request_free(&asked);
}

static void null_means_absent(void **state) {
    (void)state;
    pt_openai_request asked = accepted(
        PT_OPENAI_CHAT, "{" HELLO ", 'model': null, 'temperature': null, 'max_tokens': null,"
                        "'tools': [], 'tool_choice': null, 'stop': null, 'seed': null}");
    const pt_request *request = &asked.request;
    assert_true(!request->model && !request->chat.tools && request->stops.count == 0);
    assert_true(request->decoding.sampling.temperature == PT_DEFAULT_SAMPLING.temperature);
    assert_true(request->decoding.max_tokens == SIZE_MAX && !request->may_drop_turns);
    pt_openai_request_free(&asked);
}

static void a_prompt_is_a_text_or_tokens_alone_or_in_a_list(void **state) {
    (void)state;
    static const char *const forms[] = {"{'prompt': 'ab'}", "{'prompt': ['ab']}",
                                        "{'prompt': [4, 5]}", "{'prompt': [[4, 5]]}"};
    for (size_t i = 0; i < PT_COUNT(forms); i++) {
        pt_openai_request asked = accepted(PT_OPENAI_TEXT, forms[i]);
        pt_request request = pt_openai_request_choice(&asked, 0);
        pt_tokens tokens = request.tokens;
        assert_true(i < 2 ? pt_span_is(request.text, "ab") && tokens.count == 0
                          : tokens.count == 2 && tokens.items[1] == 5);
        assert_int_equal(asked.request.decoding.max_tokens, 16);
        pt_openai_request_free(&asked);
    }
}

static void a_refusal_names_its_field(void **state) {
    (void)state;
    static const struct {
        const char *param;
        const char *body;
    } cases[] = {
        {"messages", "{}"},
        {"messages", "{'messages': []}"},
        {"messages[0]", "{'messages': ['Hi']}"},
        {"messages[0].role", "{'messages': [{'role': 'function', 'content': ''}]}"},
        {"messages[0].content", "{'messages': [{'role': 'user'}]}"},
        {"messages[0].content[0].type",
         "{'messages': [{'role': 'user', 'content': [{'type': 'image_url'}]}]}"},
        {"messages[0].function_call", "{'messages': [{'role': 'assistant', 'function_call': {}}]}"},
        {"messages[0].tool_calls[0].function.arguments",
         "{'messages': [{'role': 'assistant', 'tool_calls':"
         " [{'id': '1', 'function': {'name': 'f', 'arguments': 7}}]}]}"},
        {"messages[0].prefix", "{'messages': [{'role': 'assistant', 'prefix': true}]}"},
        {"ignore_eos",
         "{" HELLO ", 'ignore_eos': true, 'response_format': {'type': 'json_object'}}"},
        {"dry_multiplier", "{" HELLO ", 'dry_multiplier': 0.8, 'dry_base': 1.75}"},
        {"messages[0].tool_call_id",
         "{'messages': [{'role': 'tool', 'tool_call_id': '1', 'content': ''}]}"},
        {"tools[0].type", "{" HELLO ", 'tools': [{'type': 'custom'}]}"},
        {"tools[1]", "{" HELLO ", 'tools': [" TOOL("f") "," TOOL("f") "]}"},
        {"tool_choice", "{" HELLO ", 'tool_choice': 'required'}"},
        {"tool_choice", "{" HELLO ", 'tools': [" TOOL("f") "], 'tool_choice': " TOOL("g") "}"},
        {"response_format.json_schema", "{" HELLO ", 'response_format': {'type': 'json_schema'}}"},
        {"reasoning_effort", "{" HELLO ", 'reasoning_effort': 'lo'}"},
        {"temperature", "{" HELLO ", 'temperature': 2.5}"},
        {"max_tokens", "{" HELLO ", 'max_tokens': 1.5}"},
        {"stop[1]", "{" HELLO ", 'stop': ['a', 1]}"},
        {"logit_bias", "{" HELLO ", 'logit_bias': {'the': 1}}"},
        {"logit_bias.5", "{" HELLO ", 'logit_bias': {'5': 101}}"},
        {"top_logprobs", "{" HELLO ", 'top_logprobs': 2}"},
        {"stream", "{" HELLO ", 'stream': 'true'}"},
        {"n", "{" HELLO ", 'n': 0}"},
        {"modalities", "{" HELLO ", 'modalities': ['text', 'audio']}"},
        {"web_search_options", "{" HELLO ", 'web_search_options': {}}"},
        {"temprature", "{" HELLO ", 'temprature': 0}"},
        {"prompt[1]", "{'prompt': ['a', 5]}"},
        {"n", "{'prompt': ['a', [5]], 'n': 17}"},
        {"prompt[1]", "{'prompt': [1, -2]}"},
        {"echo", "{'prompt': 'a', 'echo': true}"},
        {"tools", "{'prompt': 'a', 'tools': []}"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_openai_endpoint endpoint =
            strstr(cases[i].body, "prompt") ? PT_OPENAI_TEXT : PT_OPENAI_CHAT;
        pt_openai_request asked;
        pt_error error;
        assert_false(read_json(&asked, endpoint, parse(cases[i].body), &error));
        assert_string_equal(asked.param, cases[i].param);
        assert_non_null(strstr(error.message, cases[i].param));
        assert_int_equal(error.cause, PT_CAUSE_REQUEST);
        pt_openai_request_free(&asked);
    }
}

// Replaces one value, at any depth.
static void damage(json_t *holder, json_t *wrong, pt_random *random) {
    size_t count = json_array_size(holder) + json_object_size(holder);
    size_t place = pt_random_next(random) % count;
    void *member = json_object_iter(holder);
    for (size_t i = 0; member && i < place; i++)
        member = json_object_iter_next(holder, member);
    json_t *value = member ? json_object_iter_value(member) : json_array_get(holder, place);
    if (json_array_size(value) + json_object_size(value) > 0 && pt_random_next(random) % 5)
        damage(value, wrong, random);
    else if (member)
        json_object_iter_set_new(holder, member, json_deep_copy(wrong));
    else
        json_array_set_new(holder, place, json_deep_copy(wrong));
}

static void a_damaged_request_is_refused_by_name_or_keeps_its_shape(void **state) {
    (void)state;
    json_t *wrongs = parse("[null, true, -3, 1e30, '', 'tool', [], [null], [[]], {}, {'type': 1}]");
    pt_random random = {1};
    for (size_t round = 0; round < 1500; round++) {
        json_t *body = parse(everything);
        damage(body, json_array_get(wrongs, round % json_array_size(wrongs)), &random);
        pt_openai_request asked;
        pt_error error;
        bool ok = read_json(&asked, PT_OPENAI_CHAT, body, &error);
        assert_true(ok || (error.cause == PT_CAUSE_REQUEST && *asked.param));
        for (size_t i = 0; ok && i < json_array_size(asked.request.chat.messages); i++) {
            json_t *message = json_array_get(asked.request.chat.messages, i);
            assert_true(pt_json_text_at(message, "role") && pt_json_text_at(message, "content"));
        }
        pt_openai_request_free(&asked);
    }
    json_decref(wrongs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_conversation_takes_the_shape_that_templates_expect),
        cmocka_unit_test(each_setting_reaches_the_request),
        cmocka_unit_test(null_means_absent),
        cmocka_unit_test(a_prompt_is_a_text_or_tokens_alone_or_in_a_list),
        cmocka_unit_test(a_refusal_names_its_field),
        cmocka_unit_test(a_damaged_request_is_refused_by_name_or_keeps_its_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
