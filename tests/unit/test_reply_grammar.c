// Whatever a reply's grammar lets a model write, the reader takes as the grammar meant it.
#include <math.h>

#include "base/numbers.h"
#include "base/random.h"
#include "chat/prompt/prompt.h"
#include "chat/prompt/reply_grammar.h"
#include "chat/reply/reply.h"
#include "support/check.h"
#include "support/tiny_model.h"
#include "text/grammar/constraint.h"

static const char tools_json[] =
    "[{\"function\": {\"name\": \"get\"}}, {\"function\": {\"name\": \"get_all\", \"parameters\": {"
    "\"properties\": {\"on\": {\"type\": \"boolean\"}, \"q\": {\"$ref\": \"#/$defs/text\"},"
    "\"n\": {\"type\": \"array\", \"items\": {\"enum\": [1, 2.5]}, \"maxItems\": 2}},"
    "\"required\": [\"q\"], \"additionalProperties\": false,"
    "\"$defs\": {\"text\": {\"type\": \"string\", \"maxLength\": 6}}}}}]";

typedef struct writer {
    pt_tokenizer *tokenizer;
    pt_token_tree *tree;
    pt_random random;
} writer;

// The stand-in's first tokens are the bytes. Letters come rarely, so that texts end.
static pt_token pick(writer *model, const float *logits) {
    pt_token best = -1;
    double best_score = -1;
    for (pt_token token = 0; token < TINY_VOCABULARY; token++) {
        pt_span piece = pt_tokenizer_piece(model->tokenizer, token);
        double score = pt_random_unit(&model->random);
        if (piece.size && (piece.size > 1 || !strchr("\"\\<>/]})',\n", *piece.data)))
            score *= 0.93;
        if (logits[token] != -INFINITY && score > best_score) {
            best = token;
            best_score = score;
        }
    }
    assert_true(best >= 0);
    return best;
}

// `thought` is written first, and the rest by chance.
static json_t *write_reply(writer *model, const pt_prompt *prompt, const char *thought) {
    pt_error error;
    pt_constraint *constraint =
        pt_constraint_create(model->tree, pt_buffer_span(&prompt->grammar), &error);
    assert_succeeded(constraint != NULL, &error);
    pt_reply *reply = pt_reply_create(prompt, NULL, NULL, NULL, &error);
    for (bool goes_on = true; goes_on;) {
        float logits[TINY_VOCABULARY] = {0};
        assert_succeeded(pt_constraint_mask(constraint, logits, &error), &error);
        pt_token token = *thought ? *thought++ : pick(model, logits);
        assert_true(logits[token] != -INFINITY);
        goes_on = !pt_tokenizer_is_end(model->tokenizer, token) &&
                  pt_reply_add(reply, pt_tokenizer_piece(model->tokenizer, token), false);
        assert_succeeded(!goes_on || pt_constraint_accept(constraint, token, &error), &error);
    }
    json_t *message = pt_reply_finish(reply, &error);
    pt_reply_free(reply);
    pt_constraint_free(constraint);
    return message;
}

static void assert_valid_call(const json_t *call, const pt_chat *chat) {
    json_t *function = json_object_get(call, "function");
    json_t *arguments = json_object_get(function, "arguments");
    const char *name = pt_json_text_at(function, "name");
    assert_true(json_is_object(arguments));
    if (chat->required_tool)
        assert_string_equal(name, chat->required_tool);
    if (strcmp(name, "get") == 0) {
        assert_int_equal(json_object_size(arguments), 0);
        return;
    }
    json_t *text;
    json_t *list = json_array();
    json_t *given = list;
    int on;
    assert_int_equal(json_unpack(arguments, "{s?b so s?o !}", "on", &on, "q", &text, "n", &given),
                     0);
    assert_true(json_is_string(text) && json_is_array(given) && json_array_size(given) <= 2);
    json_decref(list);
}

static void check_replies(writer *model, const pt_call_syntax *syntax, const pt_chat *chat) {
    bool thinks = chat->thinking == PT_THINKING_ON;
    pt_prompt prompt = {.reply = {.thinking = &pt_think_tags,
                                  .in_thinking = thinks,
                                  .calls = syntax,
                                  .tools = chat->tools,
                                  .single_call = chat->single_call,
                                  .constrained = true}};
    pt_error error;
    assert_succeeded(
        pt_reply_grammar(&prompt.grammar, chat, &prompt.reply, !thinks && !chat->schema, &error),
        &error);
    size_t answers = 0;
    size_t most_calls = 0;
    for (int round = 0; round < 16; round++) {
        json_t *message = write_reply(model, &prompt, thinks ? "a <</b> </thin<</think>" : "");
        json_t *calls = json_object_get(message, "tool_calls");
        assert_string_equal(pt_json_span_at(message, "reasoning_content").data,
                            thinks ? "a <</b> </thin<" : "");
        const char *content = pt_json_text_at(message, "content");
        json_t *answer = json_loads(content, 0, NULL);
        assert_true(calls ? !*content : json_equal(answer, json_object_get(chat->schema, "const")));
        json_decref(answer);
        for (size_t i = 0; i < json_array_size(calls); i++)
            assert_valid_call(json_array_get(calls, i), chat);
        answers += !calls;
        most_calls = pt_max(most_calls, json_array_size(calls));
        json_decref(message);
    }
    assert_int_equal(answers > 0, chat->schema != NULL);
    assert_in_range(most_calls, 1, chat->single_call ? 1 : SIZE_MAX);
    pt_buffer_free(&prompt.grammar);
}

static void test_random_replies_in_every_syntax_are_valid(void **state) {
    pt_error error;
    pt_path path = write_tiny(state, "tiny.gguf", tiny_shape(&pt_plan_llama), "Q8_0");
    pt_gguf *file = pt_gguf_open(path.text, &error);
    writer model = {.tokenizer = pt_tokenizer_open(file, &error), .random = {3}};
    model.tree = pt_token_tree_create(model.tokenizer, &error);
    json_t *tools = json_loads(tools_json, 0, NULL);
    json_t *schema = json_pack("{s[s]}", "const", "<tool_call>");
    const pt_chat chats[] = {
        {.tools = tools, .tool_choice = PT_TOOLS_REQUIRED},
        {.tools = tools,
         .tool_choice = PT_TOOLS_REQUIRED,
         .required_tool = "get_all",
         .single_call = true},
        {.tools = tools, .tool_choice = PT_TOOLS_REQUIRED, .thinking = PT_THINKING_ON},
        {.tools = tools, .schema = schema},
    };
    for (size_t syntax = 0; syntax < PT_CALL_SYNTAX_COUNT; syntax++)
        for (size_t i = 0; i < PT_COUNT(chats); i++)
            check_replies(&model, &pt_call_syntaxes[syntax], &chats[i]);
    json_decref(schema);
    json_decref(tools);
    pt_token_tree_free(model.tree);
    pt_tokenizer_close(model.tokenizer);
    pt_gguf_close(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_random_replies_in_every_syntax_are_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
