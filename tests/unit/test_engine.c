// The native engine through its interface. With short batches, the bits of a checkpoint depend on
// its text alone, so comparing checkpoints compares all that an engine knows.
#include <stdlib.h>

#include "base/numbers.h"
#include "kernels/matrix.h"
#include "support/check.h"
#include "support/hurried_clock.h"
#include "support/tiny_model.h"

enum { PROMPT = 10, REPLY = 3 };

typedef struct checkpoint {
    char *data;
    size_t size;
} checkpoint;

typedef struct reply {
    bool succeeded;
    pt_error error;
    pt_generation_report report;
    pt_token tokens[REPLY];
    size_t count;
} reply;

static pt_path write_model(void **state) {
    return write_tiny(state, "model", tiny_shape(&pt_plan_llama), "Q4_0");
}

static pt_config usual_config(void) {
    return tiny_config(pt_tier_default(pt_features_here()), PT_KV_F16, PT_SHORT_BATCH);
}

static void configure(pt_engine *engine, pt_config config) {
    pt_error error;
    assert_succeeded(pt_engine_configure(engine, &config, &error), &error);
}

static bool keep_token(void *context, const pt_written *written) {
    reply *into = context;
    into->tokens[into->count++] = written->chosen.token;
    return true;
}

static reply try_prompt(pt_engine *engine, pt_tokens prompt, const pt_progress *progress) {
    reply result = {0};
    pt_generation generation = {
        prompt, {.max_tokens = REPLY, .sampling = PT_DEFAULT_SAMPLING}, NULL, keep_token, &result};
    generation.decoding.sampling.temperature = 0;
    result.succeeded =
        pt_engine_generate(engine, &generation, progress, &result.report, &result.error);
    return result;
}

static reply answer(pt_engine *engine, pt_tokens prompt) {
    reply result = try_prompt(engine, prompt, NULL);
    assert_succeeded(result.succeeded, &result.error);
    assert_int_equal(result.report.generated_tokens, result.count);
    return result;
}

static checkpoint save(pt_engine *engine) {
    checkpoint state;
    pt_error error;
    FILE *stream = open_memstream(&state.data, &state.size);
    assert_succeeded(pt_engine_save_state(engine, stream, NULL, &error), &error);
    assert_int_equal(fclose(stream), 0);
    return state;
}

static void assert_state(pt_engine *engine, checkpoint expected) {
    checkpoint state = save(engine);
    assert_int_equal(state.size, expected.size);
    assert_true(memcmp(state.data, expected.data, state.size) == 0);
    free(state.data);
}

// What a fresh engine makes of a prompt.
typedef struct outcome {
    pt_tokens prompt;
    reply reply;
    checkpoint state;
} outcome;

static outcome start_afresh(pt_engine *engine, pt_config config, pt_tokens prompt) {
    configure(engine, config);
    outcome result = {prompt, answer(engine, prompt), {0}};
    assert_int_equal(result.reply.report.reused_tokens, 0);
    assert_int_not_equal(result.reply.count, 0);
    result.state = save(engine);
    return result;
}

// Returns how many tokens were reused.
static size_t assert_outcome(pt_engine *engine, const outcome *expected) {
    reply result = answer(engine, expected->prompt);
    assert_memory_equal(result.tokens, expected->reply.tokens, sizeof result.tokens);
    assert_state(engine, expected->state);
    return result.report.reused_tokens;
}

static void check_reuse(const char *path, pt_config config) {
    config.batch = PT_SHORT_BATCH;
    pt_engine *engine = open_engine(path, config, NULL);
    outcome fresh = start_afresh(engine, config, tiny_text(0, PROMPT));
    assert_int_equal(assert_outcome(engine, &fresh), PROMPT - 1);

    // It leaves the prompt after 6 tokens and goes on for longer, of which no trace may stay.
    pt_token other[PROMPT + 4];
    memcpy(other, tiny_text(0, PT_COUNT(other)).items, sizeof other);
    other[6] ^= 1;
    assert_int_equal(answer(engine, (pt_tokens){other, PT_COUNT(other)}).report.reused_tokens, 6);
    assert_int_equal(assert_outcome(engine, &fresh), 6);
    free(fresh.state.data);
    pt_engine_close(engine);
}

static void a_shared_start_is_reused_with_the_same_bits(void **state) {
    for_each_config(write_model(state).text, check_reuse);
}

static void restore(pt_engine *engine, checkpoint state) {
    pt_error error;
    assert_succeeded(
        pt_engine_restore_state(engine, (pt_span){state.data, state.size}, SIZE_MAX, &error),
        &error);
}

static void check_restoring(const char *path, pt_config config, size_t saved_tokens) {
    config.batch = PT_SHORT_BATCH;
    pt_engine *engine = open_engine(path, config, NULL);
    answer(engine, tiny_text(0, saved_tokens));
    checkpoint saved = save(engine);
    outcome fresh = start_afresh(engine, config, tiny_text(0, saved_tokens + 2));
    pt_engine_close(engine);

    config.context = 200; // Its streams lie elsewhere.
    engine = open_engine(path, config, NULL);
    answer(engine, tiny_text(100, 102));
    restore(engine, saved);
    assert_state(engine, saved);
    assert_int_equal(assert_outcome(engine, &fresh), saved_tokens);
    free(saved.data);
    free(fresh.state.data);
    pt_engine_close(engine);
}

static void check_short_restoring(const char *path, pt_config config) {
    check_restoring(path, config, 5);
}

static void a_restored_checkpoint_continues_with_the_same_bits(void **state) {
    pt_path path = write_model(state);
    for_each_config(path.text, check_short_restoring);
    check_restoring(path.text, usual_config(), 66);
}

static void assert_refused(pt_engine *engine, checkpoint state, const char *words) {
    checkpoint before = save(engine);
    pt_error error;
    assert_failed_with(
        pt_engine_restore_state(engine, (pt_span){state.data, state.size}, SIZE_MAX, &error),
        &error, words);
    assert_state(engine, before);
    free(before.data);
}

static checkpoint checkpoint_of(const char *path, pt_config config) {
    pt_engine *engine = open_engine(path, config, NULL);
    answer(engine, tiny_text(0, PROMPT));
    checkpoint state = save(engine);
    pt_engine_close(engine);
    return state;
}

static void damaged_checkpoints_are_refused_and_change_nothing(void **state) {
    pt_path path = write_model(state);
    checkpoint saved = checkpoint_of(path.text, usual_config());
    pt_engine *engine = open_engine(path.text, usual_config(), NULL);
    answer(engine, tiny_text(100, 104));
    // Every field of the header, then ever longer strides from both ends.
    for (size_t at = 0; at < saved.size; at += pt_max(4, at / 2)) {
        const size_t places[] = {at, saved.size - 1 - at};
        for (size_t i = 0; i < PT_COUNT(places); i++) {
            saved.data[places[i]] ^= 1;
            assert_refused(engine, saved, "damaged");
            saved.data[places[i]] ^= 1;
            assert_refused(engine, (checkpoint){saved.data, places[i]}, "damaged");
        }
    }
    restore(engine, saved);
    free(saved.data);
    pt_engine_close(engine);
}

static void assert_foreign(pt_engine *engine, checkpoint saved, const char *words) {
    answer(engine, tiny_text(100, 104));
    assert_refused(engine, saved, words);
    free(saved.data);
}

static void foreign_checkpoints_are_refused_and_change_nothing(void **state) {
    pt_path path = write_model(state);
    pt_path other = write_tiny(state, "other", tiny_shape(&pt_plan_llama), "Q4_1");
    pt_config f16 = usual_config();
    pt_config q8 = f16;
    q8.kv_type = PT_KV_Q8;
    pt_engine *engine = open_engine(path.text, f16, NULL);
    assert_foreign(engine, checkpoint_of(other.text, f16), "another model");
    assert_foreign(engine, checkpoint_of(path.text, q8), "another kind of KV cache");

    configure(engine, q8);
    assert_foreign(engine, checkpoint_of(path.text, f16), "another kind of KV cache");
    if (q8.tier != PT_TIER_PORTABLE) { // The same size, in another order.
        pt_config portable = tiny_config(PT_TIER_PORTABLE, PT_KV_Q8, PT_SHORT_BATCH);
        assert_foreign(engine, checkpoint_of(path.text, portable), "another kind of KV cache");
    }

    q8.context = PROMPT - 1;
    configure(engine, q8);
    q8.context = TINY_TEXT;
    assert_foreign(engine, checkpoint_of(path.text, q8), "more than the context of 9");
    pt_engine_close(engine);
}

static void check_cancelling(const char *path, pt_config config) {
    config.batch = PT_SHORT_BATCH;
    pt_engine *engine = open_engine(path, config, NULL);
    outcome fresh = start_afresh(engine, config, tiny_text(0, PROMPT));
    size_t most_reused = 0;
    for (size_t reports = 0;; reports += 7) {
        configure(engine, config);
        size_t left = reports;
        pt_progress progress = cancelling_after(&left);
        clock_hurries = true;
        reply result = try_prompt(engine, fresh.prompt, &progress);
        clock_hurries = false;
        if (result.succeeded)
            break;
        assert_true(result.error.cancelled);
        assert_int_equal(result.count, 0);
        most_reused = assert_outcome(engine, &fresh);
    }
    assert_int_equal(most_reused, PT_SHORT_BATCH); // The finished batch was kept.
    free(fresh.state.data);
    pt_engine_close(engine);
}

static void a_prefill_cancelled_at_any_step_leaves_a_usable_engine(void **state) {
    for_each_config(write_model(state).text, check_cancelling);
}

static void a_failed_configure_keeps_the_settings_and_the_text(void **state) {
    pt_config good = usual_config();
    pt_engine *engine = open_engine(write_model(state).text, good, NULL);
    outcome fresh = start_afresh(engine, good, tiny_text(0, PROMPT));
    good.context = 32;
    good.kv_type = PT_KV_Q8;
    pt_config bad[] = {good, good, good, good, good, good};
    const char *words[] = {"threads is 0",       "threads is 257", "batch size is 0",
                           "batch size is 4097", "the context is", "cannot run"};
    bad[0].prefill.threads = 0;
    bad[1].decode.threads = PT_MAX_THREADS + 1;
    bad[2].batch = 0;
    bad[3].batch = PT_MAX_BATCH + 1;
    bad[4].context = SIZE_MAX;
    bad[5].tier = pt_tier_runs_on(PT_TIER_NEON, pt_features_here()) ? PT_TIER_AVX2 : PT_TIER_NEON;
    for (size_t i = 0; i < PT_COUNT(bad); i++) {
        pt_error error;
        assert_failed_with(pt_engine_configure(engine, &bad[i], &error), &error, words[i]);
        assert_int_equal(pt_engine_describe(engine)->context, TINY_TEXT);
        assert_int_equal(assert_outcome(engine, &fresh), PROMPT - 1);
    }
    free(fresh.state.data);
    pt_engine_close(engine);
}

static void a_reply_ends_at_its_limit_or_when_the_context_is_full(void **state) {
    pt_config config = usual_config();
    config.context = PROMPT;
    pt_engine *engine = open_engine(write_model(state).text, config, NULL);
    // The last token of a reply is never read, so it needs no room.
    for (size_t room = 0; room < REPLY; room++) {
        pt_generation_report report = answer(engine, tiny_text(0, PROMPT - room)).report;
        assert_int_equal(report.finish,
                         room + 1 < REPLY ? PT_FINISH_CONTEXT_FULL : PT_FINISH_MAX_TOKENS);
        assert_int_equal(report.generated_tokens, room + 1);
        assert_int_equal(report.decoded_tokens, room);
    }
    pt_engine_close(engine);
}

static void assert_text_refused(pt_engine *engine, pt_tokens text, const char *words) {
    reply result = try_prompt(engine, text, NULL);
    assert_failed_with(result.succeeded, &result.error, words);
    pt_error error;
    assert_failed_with(pt_engine_score(engine, &(pt_scoring){.text = text}, NULL, &error), &error,
                       words);
}

static void texts_and_trials_that_cannot_be_read_are_refused(void **state) {
    pt_config config = usual_config();
    config.context = 0;
    pt_engine *engine = open_engine(write_model(state).text, config, NULL);
    outcome fresh = start_afresh(engine, config, tiny_text(0, PROMPT));
    assert_text_refused(engine, tiny_text(0, 0), "is empty");
    assert_text_refused(engine, tiny_text(0, 97), "97 tokens, more than the context of 96");
    assert_text_refused(engine, (pt_tokens){(pt_token[]){1, -1}, 2}, "token -1, outside");
    assert_text_refused(engine, (pt_tokens){(pt_token[]){1, TINY_VOCABULARY}, 2},
                        "token 300, outside the vocabulary of 300");

    const pt_trial trials[] = {{.depth = 32, .prefill = 32, .decode = 33},
                               {.depth = SIZE_MAX, .prefill = 1, .decode = 1}};
    for (size_t i = 0; i < PT_COUNT(trials); i++) {
        pt_trial_times times;
        pt_error error;
        assert_failed_with(pt_engine_measure(engine, &trials[i], NULL, &times, &error), &error,
                           "more than the context of 96");
    }
    assert_state(engine, fresh.state);
    free(fresh.state.data);
    pt_engine_close(engine);
}

static void refused_cores_are_reported_even_for_one_thread(void **state) {
    pt_config config = usual_config();
    pt_engine *engine = open_engine(write_model(state).text, config, NULL);
    answer(engine, tiny_text(0, 2));
    assert_false(pt_engine_describe(engine)->cores_refused);
    pt_cpu_set_add(&config.decode.cpus, PT_MAX_CPUS - 1);
    configure(engine, config);
    assert_true(pt_engine_describe(engine)->cores_refused);
    pt_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_shared_start_is_reused_with_the_same_bits),
        SCRATCH_TEST(a_restored_checkpoint_continues_with_the_same_bits),
        SCRATCH_TEST(damaged_checkpoints_are_refused_and_change_nothing),
        SCRATCH_TEST(foreign_checkpoints_are_refused_and_change_nothing),
        SCRATCH_TEST(a_prefill_cancelled_at_any_step_leaves_a_usable_engine),
        SCRATCH_TEST(a_failed_configure_keeps_the_settings_and_the_text),
        SCRATCH_TEST(a_reply_ends_at_its_limit_or_when_the_context_is_full),
        SCRATCH_TEST(refused_cores_are_reported_even_for_one_thread),
        SCRATCH_TEST(texts_and_trials_that_cannot_be_read_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
