// The runner and its worker on a tiny stand-in: what is read again, what is dropped, and the queue.
#include <glob.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "chat/saved_states.h"
#include "chat/worker.h"
#include "support/check.h"
#include "support/tiny_model.h"

enum { CONTEXT = 256, PREFIX = 70, READ_AGAIN = 9 };

static pt_path model_path;
static pt_path states_pattern;

static int set_up(void **state) {
    if (make_scratch(state) != 0 || setenv("PALMTUNE_HOME", *state, 1) != 0)
        return -1;
    model_path = write_tiny(state, "model.gguf", tiny_shape(&pt_plan_llama), "Q4_0");
    states_pattern = scratch_path(state, "cache/states/*.state");
    return 0;
}

static pt_runner_options options_for(size_t context) {
    return (pt_runner_options){.overrides = {.threads = 1, .context = context},
                               .saves_state = true};
}

static pt_runner *start(size_t context) {
    pt_error error;
    pt_runner_options options = options_for(context);
    pt_runner *runner = pt_runner_create(&options, &error);
    assert_succeeded(runner, &error);
    return runner;
}

typedef struct result {
    pt_outcome outcome;
    float logprobs[2];
    size_t count;
} result;

static void keep_logprob(void *context, const pt_written *written) {
    result *into = context;
    into->logprobs[into->count++] = written->chosen.logprob;
}

static result ask(pt_runner *runner, pt_request request) {
    request.model = model_path.text;
    request.decoding =
        (pt_decoding){.max_tokens = 2, .sampling = PT_DEFAULT_SAMPLING, .logprobs = true};
    result got = {0};
    pt_error error;
    pt_listener listener = {.on_token = keep_logprob, .context = &got};
    assert_succeeded(pt_runner_answer(runner, &request, &listener, NULL, &got.outcome, &error),
                     &error);
    json_decref(got.outcome.message);
    return got;
}

// Returns how many tokens were not read.
static size_t read_text(pt_runner *runner, size_t first, size_t end) {
    return ask(runner, (pt_request){.tokens = tiny_text(first, end)}).outcome.report.reused_tokens;
}

static size_t count_states(pt_path *first) {
    glob_t found;
    if (glob(states_pattern.text, 0, NULL, &found) != 0)
        return 0;
    if (first)
        snprintf(first->text, sizeof first->text, "%s", found.gl_pathv[0]);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void a_prefix_survives_another_text_and_a_restart_with_the_same_logits(void **state) {
    (void)state;
    pt_request longer = {.tokens = tiny_text(0, PREFIX + 20)};
    pt_runner *runner = start(CONTEXT);
    result cold = ask(runner, longer);
    assert_int_equal(read_text(runner, 200, 240), 0);
    result restored = ask(runner, longer);
    assert_int_equal(restored.outcome.report.reused_tokens, PREFIX + 20 - READ_AGAIN);
    assert_memory_equal(restored.logprobs, cold.logprobs, sizeof cold.logprobs);
    pt_runner_free(runner);

    runner = start(CONTEXT);
    assert_int_equal(read_text(runner, 0, PREFIX),
                     PREFIX - READ_AGAIN); // Only a start of the file.
    restored = ask(runner, longer);
    assert_in_range(restored.outcome.report.reused_tokens, PREFIX, PREFIX + 20);
    assert_memory_equal(restored.logprobs, cold.logprobs, sizeof cold.logprobs);
    assert_int_equal(read_text(runner, 200, 260), 40);
    pt_runner_free(runner);
}

static void a_growing_text_keeps_one_file(void **state) {
    (void)state;
    pt_runner *runner = start(CONTEXT);
    for (size_t end = 40; end <= 120; end += 40) {
        assert_int_equal(read_text(runner, 0, end), end - 40);
        pt_runner_rest(runner, NULL);
        assert_int_equal(count_states(NULL), 1);
    }
    pt_runner_free(runner);
}

static size_t reused_after_restart(size_t context, result *got) {
    pt_runner *runner = start(context);
    *got = ask(runner, (pt_request){.tokens = tiny_text(0, PREFIX)});
    pt_runner_free(runner);
    return got->outcome.report.reused_tokens;
}

static void a_truncated_state_is_ignored_and_replaced(void **state) {
    (void)state;
    result cold;
    result later;
    assert_int_equal(reused_after_restart(CONTEXT, &cold), 0);
    for (off_t size = 0; size < 5000; size = 20 * size + 10) {
        pt_path path;
        assert_int_equal(count_states(&path), 1);
        assert_int_equal(truncate(path.text, size), 0);
        assert_int_equal(reused_after_restart(CONTEXT, &later), 0);
        assert_memory_equal(later.logprobs, cold.logprobs, sizeof cold.logprobs);
    }
    assert_int_equal(reused_after_restart(CONTEXT, &later), PREFIX - READ_AGAIN);
}

static void another_models_state_is_ignored(void **state) {
    result cold;
    result later;
    pt_path own;
    pt_path other;
    pt_path kept = scratch_path(state, "kept");
    reused_after_restart(CONTEXT, &cold);
    count_states(&other);
    assert_int_equal(rename(other.text, kept.text), 0);

    model_path = write_tiny(state, "other.gguf", tiny_shape(&pt_plan_llama), "Q8_0");
    reused_after_restart(CONTEXT, &cold);
    count_states(&own);
    assert_int_equal(rename(kept.text, own.text), 0);
    assert_int_equal(reused_after_restart(CONTEXT, &later), 0);
    assert_memory_equal(later.logprobs, cold.logprobs, sizeof cold.logprobs);
}

static void changing_the_context_clears_the_states(void **state) {
    (void)state;
    result got;
    reused_after_restart(CONTEXT, &got);
    assert_int_equal(reused_after_restart(CONTEXT / 2, &got), 0);
    assert_int_equal(reused_after_restart(CONTEXT, &got), 0);
    assert_int_equal(count_states(NULL), 1);
}

static void a_text_read_before_clearing_is_never_saved(void **state) {
    (void)state;
    pt_runner *runner = start(CONTEXT);
    read_text(runner, 0, 40);
    read_text(runner, 100, 140);
    assert_int_equal(count_states(NULL), 1);
    pt_error error;
    assert_succeeded(pt_saved_states_clear(&error), &error);
    read_text(runner, 200, 240);
    assert_int_equal(count_states(NULL), 0);
    pt_runner_free(runner);
    assert_int_equal(count_states(NULL), 1);
}

static void two_texts_with_a_long_start_in_common_take_turns(void **state) {
    (void)state;
    pt_token other[200];
    memcpy(other, tiny_text(0, 200).items, sizeof other);
    memcpy(other + 120, tiny_text(0, 80).items, 80 * sizeof *other);
    pt_runner *runner = start(CONTEXT);
    read_text(runner, 0, 200);
    pt_request request = {.tokens = {other, PT_COUNT(other)}};
    assert_int_equal(ask(runner, request).outcome.report.reused_tokens, 120);
    assert_int_equal(read_text(runner, 0, 200), 200 - READ_AGAIN);
    assert_int_equal(ask(runner, request).outcome.report.reused_tokens, 200 - READ_AGAIN);
    pt_runner_free(runner);
}

static json_t *message(const char *role, const char *content) {
    return json_pack("{ssss}", "role", role, "content", content);
}

static void a_cleared_text_is_not_saved_when_the_next_prompt_leaves_it_in_place(void **state) {
    (void)state;
    pt_chat chat = {.messages = json_pack("[o]", message("user", "1 2 3 4 5 6 7 8 9 10 11 12 13"))};
    pt_runner *runner = start(CONTEXT);
    ask(runner, (pt_request){.chat = chat});
    pt_error error;
    assert_succeeded(pt_saved_states_clear(&error), &error);
    assert_succeeded(pt_runner_expect(runner, model_path.text, &(pt_chat){0}, &error), &error);
    pt_runner_rest(runner, NULL);
    pt_runner_free(runner);
    assert_int_equal(count_states(NULL), 0);
    json_decref(chat.messages);
}

static void texts_without_tools_never_evict_one_with_them(void **state) {
    (void)state;
    pt_request with_tools = {
        .chat = {.messages = json_pack("[o]", message("user", "hi")),
                 .tools = json_pack("[{sss{ss}}]", "type", "function", "function", "name", "f")}};
    pt_runner *runner = start(1024);
    size_t prompt = ask(runner, with_tools).outcome.prompt_tokens;
    for (size_t first = 0; first < 34; first++)
        read_text(runner, first, first + 32);
    assert_int_equal(count_states(NULL), 32 + 1);
    assert_int_equal(ask(runner, with_tools).outcome.report.reused_tokens, prompt - READ_AGAIN);
    pt_runner_free(runner);
    json_decref(with_tools.chat.messages);
    json_decref(with_tools.chat.tools);
}

static bool refuse(void *context, const char *task, double fraction) {
    (void)context;
    (void)fraction;
    return strcmp(task, "reading the prompt") != 0;
}

static void an_expected_prefix_is_read_at_rest_and_yields(void **state) {
    (void)state;
    pt_chat chat = {.messages =
                        json_pack("[o]", message("system", "1 2 3 4 5 6 7 8 9 10 11 12 13"))};
    pt_runner *runner = start(CONTEXT);
    pt_error error;
    assert_succeeded(pt_runner_expect(runner, model_path.text, &chat, &error), &error);
    pt_runner_rest(runner, &(pt_progress){refuse, NULL});
    assert_int_equal(count_states(NULL), 0);
    pt_runner_rest(runner, NULL);
    assert_int_equal(count_states(NULL), 1);

    json_array_append_new(chat.messages, message("user", "0123456789"));
    pt_outcome outcome = ask(runner, (pt_request){.chat = chat}).outcome;
    // The message, and the markup after it, in which a token is at least a byte.
    assert_in_range(outcome.prompt_tokens - outcome.report.reused_tokens, 10,
                    10 + 3 + strlen("assistant\n"));
    pt_runner_free(runner);
    json_decref(chat.messages);
}

static void a_full_context_drops_turns_seldom_or_else_refuses(void **state) {
    (void)state;
    enum { TURNS = 20 };
    pt_request request = {.chat.messages = json_pack("[o]", message("system", "123456789")),
                          .may_drop_turns = true};
    pt_runner *runner = start(512);
    size_t dropped = 0;
    size_t cuts = 0;
    for (size_t turn = 0; turn < TURNS; turn++) {
        json_array_append_new(request.chat.messages, message("user", "1111"));
        pt_outcome outcome = ask(runner, request).outcome;
        assert_in_range(outcome.prompt_tokens, 1, 384);
        assert_int_equal(outcome.dropped_messages % 2, 0);
        assert_true(turn == 0 || outcome.report.reused_tokens > strlen("123456789"));
        cuts += outcome.dropped_messages != dropped;
        dropped = outcome.dropped_messages;
        json_array_append_new(request.chat.messages, message("assistant", "2222"));
    }
    assert_in_range(cuts, 1, TURNS / 4);

    request.may_drop_turns = false;
    request.model = model_path.text;
    pt_outcome outcome;
    pt_error error;
    assert_failed_with(
        pt_runner_answer(runner, &request, &(pt_listener){0}, NULL, &outcome, &error), &error,
        "more than the context of 512");
    assert_int_equal(error.cause, PT_CAUSE_TOO_LONG);
    pt_runner_free(runner);
    json_decref(request.chat.messages);
}

static void a_replaced_file_is_loaded_again(void **state) {
    pt_runner *runner = start(CONTEXT);
    read_text(runner, 0, 20);
    write_tiny(state, "model.gguf", tiny_shape(&pt_plan_llama), "Q8_0");
    assert_int_equal(read_text(runner, 0, 20), 0);
    assert_string_equal(pt_runner_setup(runner)->model.quantization, "Q8_0");
    pt_runner_free(runner);
}

typedef struct gate {
    sem_t entered, opened;
    size_t runs;
} gate;

static void pass_gate(void *context, pt_runner *runner) {
    (void)runner;
    gate *own = context;
    sem_post(&own->entered);
    sem_wait(&own->opened);
    own->runs++;
}

static void the_queue_is_bounded_and_a_withdrawn_job_never_runs(void **state) {
    (void)state;
    pt_error error;
    pt_worker *worker =
        pt_worker_start(&(pt_worker_options){options_for(CONTEXT), .queue_length = 2}, &error);
    assert_succeeded(worker, &error);
    gate gates[4] = {0};
    pt_job jobs[4];
    for (size_t i = 0; i < PT_COUNT(jobs); i++) {
        sem_init(&gates[i].entered, 0, 0);
        sem_init(&gates[i].opened, 0, i > 0);
        jobs[i] = (pt_job){pass_gate, &gates[i], NULL};
        assert_int_equal(pt_worker_submit(worker, &jobs[i], &error), i < 3);
    }
    assert_int_equal(error.cause, PT_CAUSE_BUSY);
    sem_wait(&gates[0].entered);
    pt_worker_withdraw(worker, &jobs[1]);
    assert_succeeded(pt_worker_submit(worker, &jobs[3], &error), &error);
    sem_post(&gates[0].opened);
    pt_worker_withdraw(worker, &jobs[0]);
    pt_worker_collect(worker, &jobs[3]);
    for (size_t i = 0; i < PT_COUNT(jobs); i++)
        assert_int_equal(gates[i].runs, i != 1);
    pt_worker_stop(worker);
}

#define RUNNER_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, remove_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(a_prefix_survives_another_text_and_a_restart_with_the_same_logits),
        RUNNER_TEST(a_growing_text_keeps_one_file),
        RUNNER_TEST(a_truncated_state_is_ignored_and_replaced),
        RUNNER_TEST(another_models_state_is_ignored),
        RUNNER_TEST(changing_the_context_clears_the_states),
        RUNNER_TEST(a_text_read_before_clearing_is_never_saved),
        RUNNER_TEST(two_texts_with_a_long_start_in_common_take_turns),
        RUNNER_TEST(a_cleared_text_is_not_saved_when_the_next_prompt_leaves_it_in_place),
        RUNNER_TEST(texts_without_tools_never_evict_one_with_them),
        RUNNER_TEST(an_expected_prefix_is_read_at_rest_and_yields),
        RUNNER_TEST(a_full_context_drops_turns_seldom_or_else_refuses),
        RUNNER_TEST(a_replaced_file_is_loaded_again),
        RUNNER_TEST(the_queue_is_bounded_and_a_withdrawn_job_never_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
