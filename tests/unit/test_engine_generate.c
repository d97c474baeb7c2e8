// What the native engine does between logits and tokens: speculation, grammars, biases, logprobs.
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "engine/native/drafter.h"
#include "support/check.h"
#include "support/tiny_model.h"

enum { PROMPT = 12, REPLY = 24, ALTERNATIVES = 3 };

typedef struct reply {
    pt_generation_report report;
    size_t count;
    pt_token tokens[REPLY];
    float logprobs[REPLY];
    pt_option first_alternatives[ALTERNATIVES];
    char text[8 * REPLY];
} reply;

static bool keep(void *context, const pt_written *written) {
    reply *into = context;
    if (into->count == 0 && written->alternative_count == ALTERNATIVES)
        memcpy(into->first_alternatives, written->alternatives, sizeof into->first_alternatives);
    into->logprobs[into->count] = written->chosen.logprob;
    into->tokens[into->count++] = written->chosen.token;
    strncat(into->text, written->chosen.piece.data, written->chosen.piece.size);
    return true;
}

static reply answer(pt_engine *engine, pt_tokens prompt, pt_decoding decoding,
                    const char *grammar) {
    reply result = {0};
    pt_error error;
    pt_generation generation = {prompt, decoding, grammar, keep, &result};
    assert_succeeded(pt_engine_generate(engine, &generation, NULL, &result.report, &error), &error);
    return result;
}

static pt_decoding seeded(uint64_t seed) {
    pt_decoding decoding = {.max_tokens = REPLY, .sampling = PT_DEFAULT_SAMPLING, .logprobs = true};
    decoding.sampling.seed = seed;
    return decoding;
}

static void assert_same_reply(const reply *a, const reply *b) {
    assert_int_equal(a->count, b->count);
    assert_memory_equal(a->tokens, b->tokens, sizeof a->tokens);
    assert_memory_equal(a->logprobs, b->logprobs, sizeof a->logprobs);
}

static pt_path write_model(void **state) {
    return write_tiny(state, "model", tiny_shape(&pt_plan_llama), "Q4_0");
}

static pt_engine *open_usual(void **state) {
    return open_engine(write_model(state).text,
                       tiny_config(pt_tier_default(pt_features_here()), PT_KV_F16, 64), NULL);
}

static void check_speculation(const char *path, pt_config config) {
    pt_engine *engine = open_engine(path, config, NULL);
    // The reply repeats itself, with a choice now and then that makes a draft wrong.
    const char grammar[] = "root ::= (\"1234\" [5-6])+ \"!\"";
    pt_decoding decoding = seeded(config.tier);
    decoding.sampling.temperature = 100;
    decoding.sampling.min_p = 0;
    decoding.sampling.biases = &(pt_token_bias){'!', -INFINITY};
    decoding.sampling.bias_count = 1;
    reply drafted = answer(engine, tiny_text(0, PROMPT), decoding, grammar);
    assert_in_range(drafted.report.accepted_tokens, 1, drafted.report.drafted_tokens);
    assert_int_equal(pt_engine_text(engine).count, PROMPT + REPLY - 1);
    assert_memory_equal(pt_engine_text(engine).items + PROMPT, drafted.tokens,
                        (REPLY - 1) * sizeof(pt_token));

    decoding.no_speculation = true;
    reply plain = answer(engine, tiny_text(0, PROMPT), decoding, grammar);
    assert_int_equal(plain.report.drafted_tokens, 0);
    assert_same_reply(&drafted, &plain);
    pt_engine_close(engine);
}

static void speculation_changes_no_token_and_no_logprob(void **state) {
    for_each_config(write_model(state).text, check_speculation);
}

static void wrong_drafts_change_nothing_up_to_the_end_of_the_context(void **state) {
    pt_config config = tiny_config(pt_tier_default(pt_features_here()), PT_KV_F16, 64);
    config.context = 32;
    pt_engine *engine = open_engine(write_model(state).text, config, NULL);
    pt_token prompt[16];
    for (size_t i = 0; i < PT_COUNT(prompt); i++)
        prompt[i] = (pt_token)('1' + i % 2);
    size_t rejected = 0;
    for (uint64_t seed = 0; seed < 6; seed++) {
        pt_decoding decoding = seeded(seed);
        decoding.sampling.temperature = 100;
        decoding.sampling.min_p = 0;
        const char grammar[] = "root ::= [12]{100}";
        reply drafted = answer(engine, (pt_tokens){prompt, PT_COUNT(prompt)}, decoding, grammar);
        assert_int_equal(drafted.report.finish, PT_FINISH_CONTEXT_FULL);
        rejected += drafted.report.drafted_tokens - drafted.report.accepted_tokens;
        decoding.no_speculation = true;
        reply plain = answer(engine, (pt_tokens){prompt, PT_COUNT(prompt)}, decoding, grammar);
        assert_same_reply(&drafted, &plain);
    }
    assert_int_not_equal(rejected, 0);
    pt_engine_close(engine);
}

static void check_repeating(const char *path, pt_config config) {
    enum { LONG = 20 };
    config.batch = LONG - 2; // It would leave a short batch for last.
    pt_engine *engine = open_engine(path, config, NULL);
    pt_decoding decoding = seeded(1);
    decoding.max_tokens = 2;
    reply cold = answer(engine, tiny_text(0, LONG), decoding, NULL);
    reply again = answer(engine, tiny_text(0, LONG), decoding, NULL);
    assert_int_equal(again.report.reused_tokens, LONG - PT_SHORT_BATCH - 1);
    assert_same_reply(&cold, &again);

    answer(engine, tiny_text(1, 2), (pt_decoding){.sampling = PT_DEFAULT_SAMPLING}, NULL);
    answer(engine, tiny_text(0, 10), (pt_decoding){.sampling = PT_DEFAULT_SAMPLING}, NULL);
    again = answer(engine, tiny_text(0, LONG), decoding, NULL);
    assert_int_equal(again.report.reused_tokens, 10);
    assert_same_reply(&cold, &again);
    pt_engine_close(engine);
}

static void a_seed_repeats_its_reply_however_much_of_the_prompt_is_reused(void **state) {
    for_each_config(write_model(state).text, check_repeating);
}

static void logprobs_are_the_models_own_whatever_the_biases(void **state) {
    pt_engine *engine = open_usual(state);
    static float logits[4][TINY_VOCABULARY];
    pt_error error;
    pt_scoring scoring = {tiny_text(0, 4), 3, keep_logits, logits};
    assert_succeeded(pt_engine_score(engine, &scoring, NULL, &error), &error);
    double total = 0;
    for (size_t i = 0; i < TINY_VOCABULARY; i++)
        total += exp((double)logits[3][i]);

    pt_decoding decoding = seeded(0);
    decoding.alternatives = ALTERNATIVES;
    decoding.sampling.biases = &(pt_token_bias){'7', 100};
    decoding.sampling.bias_count = 1;
    reply result = answer(engine, tiny_text(0, 4), decoding, NULL);
    assert_string_equal(result.text, "777777777777777777777777");
    assert_float_equal(result.logprobs[0], logits[3]['7'] - log(total), 1e-4);
    for (size_t rank = 0; rank < ALTERNATIVES; rank++) {
        float logit = logits[3][result.first_alternatives[rank].token];
        size_t better = 0;
        for (size_t i = 0; i < TINY_VOCABULARY; i++)
            better += logits[3][i] > logit;
        assert_int_equal(better, rank);
        assert_float_equal(result.first_alternatives[rank].logprob, logit - log(total), 1e-4);
    }

    decoding.sampling.biases = &(pt_token_bias){TINY_VOCABULARY, 1};
    assert_failed_with(
        pt_engine_accepts(engine, &(pt_generation){.prompt = tiny_text(0, 4), .decoding = decoding},
                          &error),
        &error, "bias for token 300");
    assert_int_equal(error.cause, PT_CAUSE_REQUEST);
    pt_engine_close(engine);
}

static void a_reply_ends_where_its_grammar_does(void **state) {
    pt_engine *engine = open_usual(state);
    reply result = answer(engine, tiny_text(0, PROMPT), seeded(0), "root ::= \"yes, é\"");
    assert_string_equal(result.text, "yes, é");
    assert_int_equal(result.report.finish, PT_FINISH_END_OF_TEXT);
    pt_engine_close(engine);
}

// Follows `text` from `first` on, with drafted tokens that each cost `cost` of a pass. Returns the
// time that it took, in passes a token.
static double time_following(pt_tokens text, size_t first, double cost) {
    pt_drafter drafter = pt_drafter_start();
    pt_token draft[PT_MAX_DRAFT];
    size_t drafted = 0;
    size_t confirmed = 0;
    double time = 0;
    for (size_t at = first; at < text.count; at++) {
        pt_drafter_follow(&drafter, pt_tokens_slice(text, 0, at), text.items[at]);
        if (confirmed < drafted && draft[confirmed] == text.items[at]) {
            confirmed++;
            continue;
        }
        confirmed = 0;
        drafted = pt_drafter_propose(&drafter, pt_tokens_slice(text, 0, at), text.items[at],
                                     SIZE_MAX, draft);
        pt_drafter_time_pass(&drafter, drafted, 1 + cost * (double)drafted);
        time += 1 + cost * (double)drafted;
    }
    return time / (double)(text.count - first);
}

static void drafting_pays_on_a_copy_and_backs_off_where_it_does_not(void **state) {
    (void)state;
    enum { HALF = TINY_TEXT / 2 };
    pt_token tokens[TINY_TEXT];
    pt_tokens text = {tokens, TINY_TEXT};
    for (size_t i = 0; i < TINY_TEXT; i++)
        tokens[i] = i >= HALF && i % 50 == 0 ? 1000 : tiny_text(0, HALF).items[i % HALF];
    assert_true(time_following(text, HALF, 0.1) < 0.35);
    assert_true(time_following(text, HALF, 2) < 1.25); // A device on which no draft can pay.

    // With few different tokens there is always a match, and it is mostly wrong.
    for (size_t i = 0; i < TINY_TEXT; i++)
        tokens[i] = tiny_text(0, TINY_TEXT).items[i] % 12;
    assert_true(time_following(text, HALF, 0.3) < 1.03);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(speculation_changes_no_token_and_no_logprob),
        SCRATCH_TEST(wrong_drafts_change_nothing_up_to_the_end_of_the_context),
        SCRATCH_TEST(a_seed_repeats_its_reply_however_much_of_the_prompt_is_reused),
        SCRATCH_TEST(logprobs_are_the_models_own_whatever_the_biases),
        SCRATCH_TEST(a_reply_ends_where_its_grammar_does),
        cmocka_unit_test(drafting_pays_on_a_copy_and_backs_off_where_it_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
