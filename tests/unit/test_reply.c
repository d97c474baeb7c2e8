#include "base/numbers.h"
#include "base/random.h"
#include "chat/prompt/prompt.h"
#include "chat/reply/reply.h"
#include "support/check.h"
#include "text/utf8.h"

// In a model's output, these two stand around the name of a control token.
#define CONTROL(name) "\1" name "\2"
#define LFM(calls) CONTROL("<|tool_call_start|>") calls CONTROL("<|tool_call_end|>")
#define TAGGED(call) "<tool_call>\n" call "\n</tool_call>"
#define CALL_F "{\"name\": \"f\", \"arguments\": {\"q\": \"}\\\"<\"}}"
#define SAW_F "«f»{\"q\": \"}\\\"<\"}"
#define XML(key, value) "<parameter=" key ">\n" value "\n</parameter>\n"

enum { NO_TOOLS = PT_CALL_SYNTAX_COUNT };
enum { OPENED = 1, CONSTRAINED = 2, SINGLE = 4, STRICT = 8 };

typedef struct example {
    size_t syntax;
    const char *output;
    const char *parts; // Thinking in ‹›, the answer, then each call as «name»arguments.
    unsigned flags;
    const char *stops[2];
} example;

static const example examples[] = {
    {.syntax = NO_TOOLS, "", ""},
    {.syntax = NO_TOOLS, " a 🙂\n", " a 🙂\n"},
    {.syntax = NO_TOOLS, "cut \xf0\x9f\x99", "cut \uFFFD"},
    {.syntax = NO_TOOLS, "a" CONTROL("<|im_start|>") "b", "ab"},
    {.syntax = NO_TOOLS, TAGGED(CALL_F), TAGGED(CALL_F)},

    {.syntax = NO_TOOLS, "The quick brown fox", "The quick br", .stops = {"own fox"}},
    {.syntax = NO_TOOLS, "The quick brown fo", "The quick brown fo", .stops = {"own fox"}},
    {.syntax = NO_TOOLS, "aaab!", "a", .stops = {"aab"}},
    {.syntax = NO_TOOLS, "abcd", "a", .stops = {"abcd", "bc"}},
    {.syntax = NO_TOOLS, "a🙃b🙂c", "a🙃b", .stops = {"🙂"}},
    {.syntax = NO_TOOLS, "a" CONTROL("<|im_start|>") "b", "a", .stops = {"<|im_start|>"}},
    {.syntax = NO_TOOLS, "<think>a\nb</think>\n\nc\nd", "‹a\nb›c", .stops = {"\n"}},
    {.syntax = PT_HERMES, "So\n" TAGGED(CALL_F), "So" SAW_F, .stops = {"\n", "}"}},
    {.syntax = PT_HERMES, "So. " TAGGED(CALL_F), "So", .stops = {"."}},
    {.syntax = PT_HERMES, "<tool_call>not STOP", "<tool_call>not ", .stops = {"STOP"}},

    {.syntax = NO_TOOLS, "\n<think>\nx < y\n</think>\n\nYes ", "‹x < y›Yes "},
    {.syntax = NO_TOOLS, CONTROL("<think>") "x" CONTROL("</think>") "y", "‹x›y"},
    {.syntax = NO_TOOLS, "x\n</think>\n\ny", "‹x›y", .flags = OPENED},
    {.syntax = NO_TOOLS, "<think>\n\n</think>\n\ny", "y"},
    {.syntax = NO_TOOLS, "<think>cut </thi", "‹cut </thi›"},
    {.syntax = NO_TOOLS, "Write <think>x</think>", "Write <think>x</think>"},
    {.syntax = PT_HERMES, "<think>" TAGGED(CALL_F) "</think>", "‹" TAGGED(CALL_F) "›"},

    {.syntax = PT_HERMES, "<think>x</think>\n\n" TAGGED(CALL_F) "\n", "‹x›" SAW_F},
    {.syntax = PT_HERMES, TAGGED(CALL_F) "\n" TAGGED("{\"name\": \"g\"}"), SAW_F "«g»{}"},
    {.syntax = PT_HERMES, TAGGED(CALL_F) "\n" TAGGED(CALL_F), SAW_F, .flags = SINGLE},
    {.syntax = PT_HERMES, TAGGED("[" CALL_F ", " CALL_F "]") TAGGED(CALL_F), SAW_F SAW_F SAW_F},
    {.syntax = PT_HERMES, "A\n" TAGGED(CALL_F) "\nB\n", "A\nB\n" SAW_F},
    {.syntax = PT_HERMES, TAGGED(CALL_F) "\n<tool_response>made up", SAW_F},
    {.syntax = PT_HERMES,
     "<tool_call>{\"arguments\":{\"n\":0.10},\"name\":\"f\"}",
     "«f»{\"n\": 0.10}"},
    {.syntax = PT_HERMES, TAGGED("{'name': 'f', 'arguments': {'n': True}}"), "«f»{\"n\": true}"},
    {.syntax = PT_HERMES,
     TAGGED("{\"name\":\"f\",\"arguments\":\"{\\\"n\\\":1}\"}"),
     "«f»{\"n\":1}"},
    {.syntax = PT_HERMES,
     "<tool_call>{\"name\": \"f\", \"arguments\": {\"q\": \"cu",
     "«f»{\"q\": \"cu"},
    {.syntax = PT_HERMES,
     "<tool_call>{\"name\":\"f\",\"arguments\":{\"n\":1</tool_call>",
     "«f»{\"n\":1"},
    {.syntax = PT_HERMES, TAGGED("{\"name\": \"h\"}"), TAGGED("{\"name\": \"h\"}")},
    {.syntax = PT_HERMES, TAGGED("oops") TAGGED(CALL_F), TAGGED("oops") SAW_F},
    {.syntax = PT_HERMES, "a <tool_call>{\"name\": \"f", "a <tool_call>{\"name\": \"f"},
    {.syntax = PT_HERMES, "a <tool", "a <tool"},
    {.syntax = PT_HERMES, CALL_F, CALL_F},
    {.syntax = PT_HERMES, CALL_F "\n</tool_call>", SAW_F, .flags = CONSTRAINED},
    {.syntax = PT_HERMES, "{\"name\": \"f\"}", "{\"name\": \"f\"}", .flags = CONSTRAINED},
    {.syntax = PT_HERMES,
     "\"<tool_call>{'name': 'f'}\"",
     "\"<tool_call>{'name': 'f'}\"",
     .flags = CONSTRAINED},

    {.syntax = PT_LLAMA3, "{\"name\": \"f\", \"parameters\": {}}", "«f»{}"},
    {.syntax = PT_LLAMA3,
     CONTROL("<|python_tag|>") CALL_F "; " CALL_F "\n" CALL_F,
     SAW_F SAW_F SAW_F},
    {.syntax = PT_LLAMA3, "{\"type\": \"function\", \"name\": \"g\", \"parameters\": {}}", "«g»{}"},
    {.syntax = PT_LLAMA3, "{\"name\": \"Ada\", \"age\": 36}", "{\"name\": \"Ada\", \"age\": 36}"},
    {.syntax = PT_LLAMA3, CONTROL("<|python_tag|>") "print(1)", "print(1)"},

    {.syntax = PT_LFM, LFM("[f(q='a, b', n=5)]"), "«f»{\"q\": \"a, b\", \"n\": 5}"},
    {.syntax = PT_LFM, LFM("[f(n=-.5,), g()]") "Wait.", "Wait.«f»{\"n\": -0.5}«g»{}"},
    {.syntax = PT_LFM,
     LFM("[f(n=[None, (1, True), {'k': false},])]"),
     "«f»{\"n\": [null, [1, true], {\"k\": false}]}"},
    {.syntax = PT_LFM,
     LFM("[f(q='it\\'s \"é\")\\n\\x41\\U0001F642\\d', n=\"\"\"a\nb\"\"\")]"),
     "«f»{\"q\": \"it's \\\"é\\\")\\n\\u0041\\ud83d\\ude42\\\\d\", \"n\": \"a\\nb\"}"},
    {.syntax = PT_LFM, LFM("[f(5)]"), "[f(5)]"},
    {.syntax = PT_LFM, LFM("[f(n=1+x)]"), "[f(n=1+x)]"},
    {.syntax = PT_LFM, LFM("[f(q='open)]"), "[f(q='open)]"},
    {.syntax = PT_LFM, "[g()]", "«g»{}", .flags = CONSTRAINED},
    {.syntax = PT_LFM, "[\"g\"]", "[\"g\"]", .flags = CONSTRAINED},

    {.syntax = PT_QWEN_XML,
     TAGGED("<function=f>\n" XML("q", "5") XML("n", "5") "</function>"),
     "«f»{\"q\": \"5\", \"n\": 5}"},
    {.syntax = PT_QWEN_XML,
     TAGGED("<function=f>\n" XML("q", " a\n<b>\n") XML("n", "5 or 6") "</function>"),
     "«f»{\"q\": \" a\\n<b>\\n\", \"n\": \"5 or 6\"}"},
    {.syntax = PT_QWEN_XML,
     "<function=f>\n" XML("q", "\"a\"") "</function>",
     "«f»{\"q\": \"a\"}",
     .flags = CONSTRAINED},
    {.syntax = PT_QWEN_XML,
     TAGGED("<function=f>\n<parameter=q>"),
     TAGGED("<function=f>\n<parameter=q>")},

    {.syntax = PT_PHI4,
     CONTROL("<|tool_call|>") "[" CALL_F ", " CALL_F "]" CONTROL("<|/tool_call|>"),
     SAW_F SAW_F},
    {.syntax = PT_PHI4, "So" CONTROL("<|tool_call|>") CALL_F CONTROL("<|/tool_call|>"), "So" SAW_F},

    {.syntax = PT_MISTRAL,
     CONTROL("[TOOL_CALLS]") "f" CONTROL("[ARGS]") "{\"n\": 1}" CONTROL("[TOOL_CALLS]") "g[ARGS]{}",
     "«f»{\"n\": 1}«g»{}"},
    {.syntax = PT_GEMMA4,
     CONTROL("<|tool_call>") "call:f{n:{k:1},q:" CONTROL("<|\"|>") "a\"}" CONTROL(
         "<|\"|>") "}" CONTROL("<tool_call|>") CONTROL("<|tool_response>") "x",
     "«f»{\"n\": {\"k\": 1}, \"q\": \"a\\\"}\"}"},
};

static json_t *tools;

typedef struct heard {
    pt_buffer thinking, answer;
    pt_buffer calls;  // As in an example.
    size_t arguments; // Where the last call's start.
    json_t *list;     // The calls, as the message should have them.
} heard;

static void hear(void *context, const pt_part *part) {
    heard *all = context;
    assert_true(part->text.size > 0);
    for (size_t at = 0; at < part->text.size; at += pt_utf8_at(part->text, at).size)
        assert_int_equal(pt_utf8_at(part->text, at).kind, PT_UTF8_WHOLE);
    if (part->kind == PT_PART_THINKING || part->kind == PT_PART_ANSWER) {
        pt_buffer_add(part->kind == PT_PART_ANSWER ? &all->answer : &all->thinking, part->text);
        return;
    }
    if (part->kind == PT_PART_CALL) {
        for (size_t i = 0; i < json_array_size(all->list); i++)
            assert_string_not_equal(pt_json_text_at(json_array_get(all->list, i), "id"),
                                    part->call_id);
        json_array_append_new(all->list,
                              json_pack("{ss ss s{ss%}}", "id", part->call_id, "type", "function",
                                        "function", "name", part->text.data, part->text.size));
        pt_buffer_print(&all->calls, "«%.*s»", (int)part->text.size, part->text.data);
        all->arguments = all->calls.size;
    } else {
        pt_buffer_add(&all->calls, part->text);
    }
    assert_int_equal(part->call + 1, json_array_size(all->list));
    json_t *call = json_array_get(all->list, part->call);
    assert_string_equal(pt_json_text_at(call, "id"), part->call_id);
    const char *text = all->calls.data + all->arguments;
    json_t *arguments = json_loads(text, JSON_ALLOW_NUL, NULL);
    json_object_set_new(json_object_get(call, "function"), "arguments",
                        arguments ? arguments : json_string(text));
}

typedef struct reading {
    pt_prompt prompt;
    pt_stops stops;
    heard heard;
    pt_reply *reply;
} reading;

static void start(reading *job, const example *given) {
    *job = (reading){.heard.list = json_array()};
    job->prompt.reply = (pt_reply_shape){
        .thinking = &pt_think_tags,
        .in_thinking = given->flags & OPENED,
        .calls = given->syntax == NO_TOOLS ? NULL : &pt_call_syntaxes[given->syntax],
        .tools = tools,
        .single_call = given->flags & SINGLE,
        .constrained = given->flags & CONSTRAINED,
        .strict_calls = given->flags & STRICT,
    };
    for (size_t i = 0; i < PT_COUNT(given->stops) && given->stops[i]; i++)
        job->stops.items[job->stops.count++] = pt_span_of(given->stops[i]);
    job->reply = pt_reply_create(&job->prompt, &job->stops, hear, &job->heard, &(pt_error){0});
}

// In pieces of `size` bytes, after a first one of `first`. False once the reply is over.
static bool feed(reading *job, const char *output, size_t first, size_t size) {
    bool goes_on = true;
    for (size_t limit = first; *output && goes_on; limit = size) {
        bool is_control = *output == '\1';
        output += is_control;
        size_t length = is_control ? strcspn(output, "\2") : strnlen(output, limit);
        const char *control = memchr(output, '\1', length);
        length = control ? (size_t)(control - output) : length;
        goes_on = pt_reply_add(job->reply, (pt_span){output, length}, is_control);
        output += length + is_control;
    }
    return goes_on;
}

// Checks that the parts add up to the message, and gives them as an example does.
static pt_buffer finish(reading *job) {
    pt_error error;
    json_t *message = pt_reply_finish(job->reply, &error);
    assert_succeeded(message != NULL, &error);
    heard *all = &job->heard;
    json_t *expected = json_pack(
        "{ss ss ss* sO*}", "role", "assistant", "content", pt_buffer_span(&all->answer).data,
        "reasoning_content", all->thinking.data, "tool_calls", all->calls.size ? all->list : NULL);
    assert_true(json_equal(message, expected));
    pt_buffer parts = {0};
    if (all->thinking.size)
        pt_buffer_print(&parts, "‹%s›", all->thinking.data);
    pt_buffer_add(&parts, pt_buffer_span(&all->answer));
    pt_buffer_add(&parts, pt_buffer_span(&all->calls));
    json_decref(expected);
    json_decref(message);
    json_decref(all->list);
    pt_buffer_free(&all->thinking);
    pt_buffer_free(&all->answer);
    pt_buffer_free(&all->calls);
    pt_reply_free(job->reply);
    return parts;
}

static pt_buffer read_all(const example *given, size_t first, size_t size) {
    reading job;
    start(&job, given);
    feed(&job, given->output, first, size);
    return finish(&job);
}

static void assert_reads(const example *given, size_t first, size_t size) {
    pt_buffer parts = read_all(given, first, size);
    assert_string_equal(parts.data, given->parts);
    pt_buffer_free(&parts);
}

static void test_examples_split_at_every_byte(void **state) {
    (void)state;
    for (size_t i = 0; i < PT_COUNT(examples); i++) {
        assert_reads(&examples[i], 1, 1);
        for (size_t first = 1; first <= strlen(examples[i].output); first++)
            assert_reads(&examples[i], first, 1000);
    }
}

static void test_a_strict_call_stops_the_reply_and_is_read_anew(void **state) {
    (void)state;
    static const struct {
        example begun;
        size_t bytes;
        const char *rest;
    } cases[] = {
        {{PT_HERMES, "<think>x</think>So\n" TAGGED("oops"), "‹x›So" SAW_F, .flags = STRICT},
         11,
         CALL_F},
        {{PT_LFM, "So" LFM("[f(5)]"), "So«f»{\"n\": 5}", .flags = STRICT}, 19, "f(n=5)]"},
        {{PT_LLAMA3, "{\"name\": \"f\", \"parameters\": {\"q", SAW_F, .flags = STRICT}, 30, CALL_F},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        reading job;
        start(&job, &cases[i].begun);
        assert_false(feed(&job, cases[i].begun.output, 1, 1));
        assert_int_equal(pt_reply_strict_call(job.reply), cases[i].bytes);
        pt_reply_restart_call(job.reply);
        feed(&job, cases[i].rest, 1, 1);
        pt_buffer parts = finish(&job);
        assert_string_equal(parts.data, cases[i].begun.parts);
        pt_buffer_free(&parts);
    }
    // Neither an answer in JSON nor a call that is never written loses its text.
    assert_reads(&(example){PT_LLAMA3, "{\"name\": \"A\"}", "{\"name\": \"A\"}", .flags = STRICT},
                 1, 1);
    assert_reads(&(example){PT_HERMES, "a <tool_call>", "a <tool_call>", .flags = STRICT}, 1, 1);
}

// The examples, cut and spliced, are nearly right in every way that a model's output can be.
static void test_damaged_output_reads_the_same_however_it_is_split(void **state) {
    (void)state;
    pt_random random = {6};
    for (int round = 0; round < 4000; round++) {
        example given = examples[pt_random_next(&random) % PT_COUNT(examples)];
        const char *other = examples[pt_random_next(&random) % PT_COUNT(examples)].output;
        size_t size = strlen(given.output);
        size_t cut = pt_random_next(&random) % (size + 1);
        size_t resumed = pt_min(size, cut + (pt_random_next(&random) % 3));
        pt_buffer output = {0};
        pt_buffer_print(&output, "%.*s%.*s%s%s", (int)cut, given.output,
                        (int)(pt_random_next(&random) % 2 ? pt_random_next(&random) % 24 : 0),
                        other, given.output + resumed, round % 2 ? given.output : "");
        // A cut name of a control token becomes text.
        for (char *at = output.data; (at = strchr(at, '\1')); at++)
            if (at[1 + strcspn(at + 1, "\1\2")] != '\2')
                *at = ' ';
        given.output = output.data;
        pt_buffer whole = read_all(&given, 1000, 1000);
        given.parts = whole.data;
        assert_reads(&given, 1, 1);
        assert_reads(&given, 1 + (round % 11), 2 + (round % 5));
        pt_buffer_free(&whole);
        pt_buffer_free(&output);
    }
}

static void test_what_is_no_call_loses_no_byte(void **state) {
    (void)state;
    static const char *const bits[] = {"<tool_call>",
                                       "</tool_call>",
                                       "<|tool_call_start|>",
                                       "[TOOL_CALLS]",
                                       "<|tool_call>",
                                       "call:",
                                       "<function=",
                                       "{\"name\": \"",
                                       "\"arguments\": ",
                                       "h",
                                       "(",
                                       "[",
                                       "{",
                                       "}",
                                       "\"",
                                       "'",
                                       " ",
                                       "\n",
                                       "é"};
    pt_random random = {7};
    for (size_t round = 0; round < 3000; round++) {
        pt_buffer output = {0};
        for (int i = 0; i < 10; i++)
            pt_buffer_add_text(&output, bits[pt_random_next(&random) % PT_COUNT(bits)]);
        example given = {.syntax = round % NO_TOOLS, .output = output.data, .parts = output.data};
        assert_reads(&given, 1, 1 + (round % 7));
        pt_buffer_free(&output);
    }
}

static void test_parts_come_as_soon_as_they_are_certain(void **state) {
    (void)state;
    reading job;
    start(&job, &(example){.syntax = PT_HERMES, .stops = {"own fox"}});
    assert_true(feed(&job, "<think>Hm", 1, 1));
    assert_string_equal(job.heard.thinking.data, "Hm");
    assert_true(feed(&job, "</think>The brown", 1, 1));
    assert_string_equal(job.heard.answer.data, "The br");
    assert_true(
        feed(&job, " dog<tool_call>\n{\"name\": \"f\", \"arguments\": {\"q\": \"own fox", 1, 1));
    assert_string_equal(job.heard.answer.data, "The brown dog");
    assert_string_equal(job.heard.calls.data, "«f»{\"q\": \"own fox");
    assert_true(feed(&job, "\"}}\n</tool_call>own fo", 1, 1));
    assert_false(feed(&job, "x", 1, 1));
    pt_buffer parts = finish(&job);
    pt_buffer_free(&parts);
}

// Reading the held text again for each byte would take minutes.
static void test_long_and_deep_output(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"<|tool_call_start|>[f(q='", "a"},
                                           {"<|tool_call_start|>[f(q=", "["},
                                           {"a", "<|tool_call_start|>"},
                                           {"", " "}};
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_buffer output = {0};
        for (pt_buffer_add_text(&output, cases[i][0]); output.size < 100000;)
            pt_buffer_add_text(&output, cases[i][1]);
        assert_reads(&(example){.syntax = PT_LFM, .output = output.data, .parts = output.data}, 1,
                     1);
        pt_buffer_free(&output);
    }
}

static void test_with_no_prompt_all_is_answer(void **state) {
    (void)state;
    pt_error error;
    pt_reply *reply = pt_reply_create(NULL, NULL, NULL, NULL, &error);
    assert_true(pt_reply_add(reply, pt_span_of(" <think>a</think>\n"), false));
    json_t *message = pt_reply_finish(reply, &error);
    assert_string_equal(pt_json_text_at(message, "content"), " <think>a</think>\n");
    json_decref(message);
    pt_reply_free(reply);
}

int main(void) {
    tools = json_pack("[{s{ss s{s{s{ss} s{ss}}}}} {s{ss}}]", "function", "name", "f", "parameters",
                      "properties", "q", "type", "string", "n", "type", "number", "function",
                      "name", "g");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_examples_split_at_every_byte),
        cmocka_unit_test(test_a_strict_call_stops_the_reply_and_is_read_anew),
        cmocka_unit_test(test_damaged_output_reads_the_same_however_it_is_split),
        cmocka_unit_test(test_what_is_no_call_loses_no_byte),
        cmocka_unit_test(test_parts_come_as_soon_as_they_are_certain),
        cmocka_unit_test(test_long_and_deep_output),
        cmocka_unit_test(test_with_no_prompt_all_is_answer),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    json_decref(tools);
    return failures;
}
