// Models that cannot simply forget, since their layers are recurrent or keep only a window. Each
// way of going back must read little again, and leave the bits of a cold run.
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "engine/native/session.h"
#include "support/check.h"
#include "support/tiny_model.h"

// The context is long enough for a window to be a ring, which holds 128 positions.
enum { CONTEXT = 1024, BATCH = 32, REPLY = 12, SYSTEM = 50, TURN = 45, OVERWRITING = 160 };

typedef struct chat {
    pt_token tokens[CONTEXT];
    size_t count;
} chat;

typedef struct reply {
    pt_generation_report report;
    size_t count;
    pt_token tokens[OVERWRITING];
    float logprobs[OVERWRITING];
} reply;

typedef struct rig {
    pt_engine *engine;
    pt_engine *cold; // Forgets its text before each prompt.
    pt_config config;
} rig;

static void add(chat *to, size_t first, size_t count) {
    memcpy(to->tokens + to->count, tiny_text(first, first + count).items, count * sizeof(pt_token));
    to->count += count;
}

static bool keep(void *context, const pt_written *written) {
    reply *into = context;
    assert_true(isnormal(written->chosen.logprob));
    into->logprobs[into->count] = written->chosen.logprob;
    into->tokens[into->count++] = written->chosen.token;
    return true;
}

static pt_generation request(chat *prompt, size_t length, reply *into) {
    *into = (reply){0};
    pt_decoding decoding = {.max_tokens = length,
                            .sampling = PT_DEFAULT_SAMPLING,
                            .never_ends = true,
                            .logprobs = true};
    decoding.sampling.seed = 1;
    return (pt_generation){{prompt->tokens, prompt->count}, decoding, NULL, keep, into};
}

static void run(pt_engine *engine, pt_generation generation) {
    pt_error error;
    reply *into = generation.context;
    assert_succeeded(pt_engine_generate(engine, &generation, NULL, &into->report, &error), &error);
}

static void forget(pt_engine *engine, const pt_config *config) {
    pt_error error;
    assert_succeeded(pt_engine_configure(engine, config, &error), &error);
}

static void assert_same(const reply *a, const reply *b) {
    assert_int_equal(a->count, b->count);
    assert_memory_equal(a->tokens, b->tokens, sizeof a->tokens);
    assert_memory_equal(a->logprobs, b->logprobs, sizeof a->logprobs);
}

// Checks the reply against a cold run's, and returns how many of the prompt's tokens were read.
static size_t answer(const rig *on, chat *prompt, size_t length) {
    reply found;
    reply expected;
    run(on->engine, request(prompt, length, &found));
    forget(on->cold, &on->config);
    run(on->cold, request(prompt, length, &expected));
    assert_int_equal(expected.report.reused_tokens, 0);
    assert_same(&found, &expected);
    return prompt->count - found.report.reused_tokens;
}

static void for_each_family(void **state, void (*check)(const rig *on)) {
    const pt_family_plan *families[] = {&pt_plan_gemma4, &pt_plan_qwen35, &pt_plan_lfm2};
    for (size_t i = 0; i < PT_COUNT(families); i++) {
        pt_path path =
            write_tiny(state, families[i]->architecture, tiny_shape(families[i]), "Q8_0");
        rig on = {.config = tiny_config(pt_tier_default(pt_features_here()), PT_KV_F16, BATCH)};
        on.config.context = CONTEXT;
        on.engine = open_engine(path.text, on.config, NULL);
        on.cold = open_engine(path.text, on.config, NULL);
        check(&on);
        pt_engine_close(on.engine);
        pt_engine_close(on.cold);
    }
}

// As Qwen3.5's template does, each turn takes back the end of the prompt before.
static void add_turn(chat *to, size_t turn) {
    to->count -= 3;
    add(to, 100 + turn * TURN, TURN);
}

static void check_turns(const rig *on) {
    chat text = {0};
    add(&text, 0, SYSTEM);
    assert_int_equal(answer(on, &text, REPLY), SYSTEM);
    for (size_t turn = 0; turn < 3; turn++) {
        add_turn(&text, turn);
        assert_in_range(answer(on, &text, REPLY), TURN, TURN + PT_LONG_BATCH);
    }
    assert_int_equal(answer(on, &text, OVERWRITING), PT_LONG_BATCH);
    assert_int_equal(answer(on, &text, REPLY), PT_LONG_BATCH);
}

static void turns_and_regenerating_read_only_the_tail(void **state) {
    for_each_family(state, check_turns);
}

static void check_new_chats(const rig *on) {
    for (size_t opening = 0; opening < 3; opening++) {
        chat text = {0};
        add(&text, 0, SYSTEM);
        add(&text, 100 + opening * TURN, TURN);
        size_t read = answer(on, &text, OVERWRITING);
        assert_int_equal(read, opening < 2 ? SYSTEM + TURN : TURN);
    }
}

static void a_new_chat_after_a_long_reply_learns_where_chats_part(void **state) {
    for_each_family(state, check_new_chats);
}

static void check_reading_ahead(const rig *on) {
    chat text = {0};
    for (size_t piece = 0; piece < 3; piece++) {
        add(&text, piece * SYSTEM, SYSTEM);
        answer(on, &text, 0);
    }
    size_t prefix = text.count;
    for (size_t turn = 0; turn < PT_SNAPSHOTS + 1; turn++) {
        add(&text, 200 + turn * TURN, TURN);
        reply unused;
        run(on->engine, request(&text, 1, &unused));
    }
    text.count = prefix;
    add(&text, 7, TURN);
    assert_int_equal(answer(on, &text, REPLY), TURN + PT_LONG_BATCH);
}

static void a_prefix_read_in_pieces_outlasts_a_long_chat(void **state) {
    for_each_family(state, check_reading_ahead);
}

static void check_speculation(const rig *on) {
    chat text = {0};
    add(&text, 0, SYSTEM);
    reply replies[2];
    for (size_t plain = 0; plain < 2; plain++) {
        pt_generation generation = request(&text, OVERWRITING, &replies[plain]);
        // The reply repeats itself, with a choice now and then that makes a draft wrong.
        generation.grammar = "root ::= (\"1234\" [5-6]){40}";
        generation.decoding.never_ends = false;
        generation.decoding.sampling.temperature = 100;
        generation.decoding.sampling.min_p = 0;
        generation.decoding.no_speculation = plain;
        run(plain ? on->cold : on->engine, generation);
    }
    assert_in_range(replies[0].report.accepted_tokens, 1, replies[0].report.drafted_tokens - 1);
    assert_same(&replies[0], &replies[1]);

    // A few more tokens go on from the reply's end, wherever in a draft that was.
    memcpy(text.tokens + text.count, replies[0].tokens, sizeof replies[0].tokens);
    text.count += OVERWRITING;
    for (size_t plain = 0; plain < 2; plain++) {
        run(plain ? on->cold : on->engine, request(&text, REPLY, &replies[plain]));
        assert_in_range(replies[plain].report.reused_tokens, text.count - PT_LONG_BATCH,
                        text.count);
    }
    assert_same(&replies[0], &replies[1]);
}

static void speculation_changes_no_bit(void **state) {
    for_each_family(state, check_speculation);
}

static bool restore(const rig *on, const char *data, size_t size, size_t wanted) {
    return pt_engine_restore_state(on->engine, (pt_span){data, size}, wanted, &(pt_error){0});
}

static void check_checkpoints(const rig *on) {
    chat text = {0};
    add(&text, 0, SYSTEM + TURN);
    answer(on, &text, OVERWRITING);
    char *data;
    size_t size;
    pt_error error;
    FILE *stream = open_memstream(&data, &size);
    assert_succeeded(pt_engine_save_state(on->engine, stream, NULL, &error), &error);
    assert_int_equal(fclose(stream), 0);
    size_t saved = pt_engine_text(on->engine).count;
    assert_in_range(pt_engine_state_bytes(on->engine, &on->config), size, 2 * size);
    assert_int_equal(pt_engine_reusable(on->engine, (pt_tokens){text.tokens, text.count}),
                     text.count - PT_LONG_BATCH);

    // It can go back no further than the checkpoint, so it keeps its own text.
    assert_true(restore(on, data, size, text.count));
    assert_int_equal(pt_engine_text(on->engine).count, saved);

    forget(on->engine, &on->config);
    assert_false(restore(on, data, size - 1, SIZE_MAX));
    data[size - 1] ^= 1;
    assert_false(restore(on, data, size, SIZE_MAX));
    data[size - 1] ^= 1;
    assert_true(restore(on, data, size, SIZE_MAX));
    assert_int_equal(pt_engine_text(on->engine).count, saved);

    chat longer = {.count = saved};
    memcpy(longer.tokens, pt_engine_text(on->engine).items, saved * sizeof(pt_token));
    add(&longer, 300, TURN);
    reply restored;
    reply kept;
    run(on->engine, request(&longer, REPLY, &restored));
    run(on->cold, request(&longer, REPLY, &kept));
    assert_int_equal(restored.report.reused_tokens, saved);
    assert_same(&restored, &kept);

    forget(on->engine, &on->config);
    assert_true(restore(on, data, size, text.count));
    assert_int_equal(answer(on, &text, REPLY), PT_LONG_BATCH);
    free(data);
}

static void a_checkpoint_serves_the_next_turn_and_regenerating(void **state) {
    for_each_family(state, check_checkpoints);
}

static bool count_down(void *reports, const char *task, double fraction) {
    (void)task, (void)fraction;
    return --*(size_t *)reports > 0;
}

static void check_anything(const rig *on) {
    pt_random random = {3};
    chat text = {0};
    for (size_t step = 0; step < 16; step++) {
        text.count -= pt_random_next(&random) % (text.count / (step % 3 ? 4 : 1) + 1);
        add(&text, pt_random_next(&random) % 300, PT_LONG_BATCH + pt_random_next(&random) % TURN);
        size_t reports = 1 + pt_random_next(&random) % 12;
        reply unused;
        pt_generation generation = request(&text, step % 2, &unused);
        pt_error error;
        if (!pt_engine_generate(on->engine, &generation, &(pt_progress){count_down, &reports},
                                &unused.report, &error))
            assert_true(error.cancelled);
        add(&text, step, PT_LONG_BATCH);
        answer(on, &text, 2);
    }
}

static void seeded_edits_and_cancels_leave_a_cold_runs_bits(void **state) {
    for_each_family(state, check_anything);
}

static void a_window_takes_no_more_memory_in_a_longer_context(void **state) {
    pt_stand_in_shape shape = tiny_shape(&pt_plan_gemma3);
    pt_config config = tiny_config(PT_TIER_PORTABLE, PT_KV_F16, BATCH);
    pt_engine *engine = open_engine(write_tiny(state, "gemma3", shape, "Q8_0").text, config, NULL);
    config.context = CONTEXT;
    uint64_t before = pt_engine_footprint(engine, &config).cache;
    config.context += CONTEXT;
    // One of its two layers grows, by a key and a value that are padded to 64 halves.
    assert_int_equal(pt_engine_footprint(engine, &config).cache - before, CONTEXT * 2 * 64 * 2);
    pt_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(turns_and_regenerating_read_only_the_tail),
        SCRATCH_TEST(a_new_chat_after_a_long_reply_learns_where_chats_part),
        SCRATCH_TEST(a_prefix_read_in_pieces_outlasts_a_long_chat),
        SCRATCH_TEST(speculation_changes_no_bit),
        SCRATCH_TEST(a_checkpoint_serves_the_next_turn_and_regenerating),
        SCRATCH_TEST(seeded_edits_and_cancels_leave_a_cold_runs_bits),
        SCRATCH_TEST(a_window_takes_no_more_memory_in_a_longer_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
