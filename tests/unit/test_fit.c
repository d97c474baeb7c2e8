// Fitting and releasing, on memory readings that the tests make up.
#include "base/numbers.h"
#include "base/random.h"
#include "support/check.h"
#include "support/tiny_model.h"
#include "tune/fit.h"

enum { TRAINED = 50000, PROMPT = 10, REPLY = 3 };

static const pt_fit_leeway any = {.kv_type = true, .context = true};
static const pt_memory plenty = {.total_bytes = 8000000000, .available_bytes = 4000000000};
static const pt_memory little = {.total_bytes = 8000000000, .available_bytes = 1000000};

static const pt_memory *reading = &plenty;

static pt_memory read_memory(const char *root) {
    (void)root;
    return *reading;
}

static pt_config config_of(pt_kv_type type, size_t context) {
    pt_config config = tiny_config(pt_tier_default(pt_features_here()), type, 8);
    config.context = context;
    return config;
}

static pt_engine *prepare(void **state, const char *cache_folder) {
    pt_stand_in_shape shape = tiny_shape(&pt_plan_llama);
    shape.model.context = TRAINED;
    pt_path path = write_tiny(state, "model", shape, "Q4_0");
    pt_error error;
    pt_engine *engine =
        pt_native_engine_prepare(&(pt_native_source){path.text, cache_folder, read_memory}, &error);
    assert_succeeded(engine, &error);
    return engine;
}

static uint64_t total(const pt_engine *engine, pt_kv_type type, size_t context) {
    pt_config config = config_of(type, context);
    return pt_footprint_total(pt_engine_footprint(engine, &config));
}

// A device of `whole` times `bytes`, on which `free` times `bytes` are available.
static pt_memory around(uint64_t bytes, double free, double whole) {
    return (pt_memory){.total_bytes = (uint64_t)((double)bytes * whole),
                       .available_bytes = (uint64_t)((double)bytes * free)};
}

static void verdicts_count_what_is_free_and_what_could_be(void **state) {
    static const struct {
        double free, whole;
        pt_fit_verdict verdict;
        bool helps;
    } cases[] = {
        {1.3, 10, PT_FITS, false},       {1.1, 10, PT_TIGHT_FIT, true},
        {1.1, 1.2, PT_TIGHT_FIT, false}, {1.02, 10, PT_TOO_BIG, true},
        {0.5, 1.2, PT_TOO_BIG, false},   {0, 0, PT_FITS, false},
    };
    pt_engine *engine = prepare(state, NULL);
    pt_config config = config_of(PT_KV_F16, 4096);
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_memory memory = around(total(engine, PT_KV_F16, 4096), cases[i].free, cases[i].whole);
        pt_fit fit = pt_fit_estimate(engine, &config, memory);
        assert_int_equal(fit.verdict, cases[i].verdict);
        assert_int_equal(fit.closing_apps_helps, cases[i].helps);
    }
    assert_int_equal(count_scratch_files(state), 1);
    pt_engine_close(engine);
}

static void auto_is_the_most_that_the_share_and_free_memory_hold(void **state) {
    pt_engine *engine = prepare(state, NULL);
    pt_config config = config_of(PT_KV_F16, 0);
    pt_random random = {5};
    for (int run = 0; run < 100; run++) {
        size_t context = 256 * (4 + pt_random_next(&random) % 190);
        uint64_t bytes = total(engine, PT_KV_F16, context) + 1000;
        assert_int_equal(pt_fit_auto_context(engine, &config, around(bytes, 4, 4), 25), context);
        assert_int_equal(pt_fit_auto_context(engine, &config, around(bytes, 1.25, 9), 60), context);
    }
    assert_int_equal(pt_fit_auto_context(engine, &config, plenty, 60), TRAINED);
    assert_int_equal(pt_fit_auto_context(engine, &config, little, 60), 1024);
    assert_int_equal(pt_fit_auto_context(engine, &config, (pt_memory){0}, 60), 4096);
    pt_engine_close(engine);
}

static void assert_shrinks_to(const pt_engine *engine, pt_fit_leeway leeway, pt_kv_type type,
                              size_t context) {
    pt_config config = config_of(PT_KV_F16, 32768);
    pt_memory memory = around(total(engine, type, context) + 1000, 1 / 0.95, 100);
    pt_error change;
    pt_error error;
    assert_succeeded(pt_fit_shrink(engine, &config, memory, leeway, &change, &error), &error);
    assert_int_equal(config.kv_type, type);
    assert_int_equal(config.context, context);
    if (type == PT_KV_F16 && context == 32768)
        assert_string_equal(change.message, "");
    else
        assert_failed_with(false, &change, "a context of 32768 with the f16 cache needs");
}

static void the_cache_gives_way_first_and_then_the_context(void **state) {
    pt_engine *engine = prepare(state, NULL);
    assert_shrinks_to(engine, any, PT_KV_F16, 32768);
    assert_shrinks_to(engine, any, PT_KV_Q8, 32768);
    assert_shrinks_to(engine, any, PT_KV_Q8, 5120);
    assert_shrinks_to(engine, any, PT_KV_Q8, 256);
    assert_shrinks_to(engine, (pt_fit_leeway){.context = true}, PT_KV_F16, 5120);
    pt_engine_close(engine);
}

static void what_cannot_shrink_enough_is_refused_unchanged(void **state) {
    pt_engine *engine = prepare(state, NULL);
    pt_config config = config_of(PT_KV_F16, 32768);
    pt_error change;
    pt_error error;
    assert_failed_with(pt_fit_shrink(engine, &config, little, any, &change, &error), &error,
                       "a context of 256 with the q8_0 cache");
    pt_memory memory = around(total(engine, PT_KV_F16, 32768), 1, 100);
    assert_failed_with(pt_fit_shrink(engine, &config, memory, (pt_fit_leeway){0}, &change, &error),
                       &error, "closing other apps would help");
    assert_true(config.context == 32768 && config.kv_type == PT_KV_F16);
    pt_engine_close(engine);
}

typedef struct reply {
    pt_token tokens[REPLY];
    size_t count;
    size_t reused;
} reply;

static bool keep_token(void *context, const pt_written *written) {
    reply *into = context;
    into->tokens[into->count++] = written->chosen.token;
    return true;
}

static bool answer(pt_engine *engine, reply *into, pt_error *error) {
    *into = (reply){0};
    pt_generation generation = {tiny_text(0, PROMPT),
                                {.max_tokens = REPLY, .sampling = PT_DEFAULT_SAMPLING},
                                NULL,
                                keep_token,
                                into};
    pt_generation_report report;
    bool answered = pt_engine_generate(engine, &generation, NULL, &report, error);
    into->reused = report.reused_tokens;
    return answered;
}

static void assert_answers(pt_engine *engine, const reply *expected, size_t reused) {
    reply again;
    pt_error error;
    assert_succeeded(answer(engine, &again, &error), &error);
    assert_memory_equal(again.tokens, expected->tokens, sizeof again.tokens);
    assert_int_equal(again.reused, reused);
}

static pt_engine *start(void **state, const char *cache_folder, reply *first) {
    reading = &plenty;
    pt_engine *engine = prepare(state, cache_folder);
    pt_config config = config_of(PT_KV_F16, 64);
    pt_error error;
    assert_succeeded(pt_engine_configure(engine, &config, &error) && answer(engine, first, &error),
                     &error);
    return engine;
}

static void pressure_takes_the_cache_then_the_model_and_both_come_back(void **state) {
    reply first = {0};
    pt_engine *engine = start(state, *state, &first);
    assert_int_equal(pt_engine_relieve(engine, plenty), PT_RELEASED_NOTHING);
    assert_int_equal(pt_engine_relieve(engine, (pt_memory){0}), PT_RELEASED_NOTHING);
    assert_answers(engine, &first, PROMPT - 1);

    assert_int_equal(pt_engine_relieve(engine, little), PT_RELEASED_CACHE);
    assert_int_equal(pt_engine_relieve(engine, plenty), PT_RELEASED_NOTHING);
    assert_answers(engine, &first, 0);

    assert_int_equal(pt_engine_relieve(engine, little), PT_RELEASED_CACHE);
    assert_int_equal(pt_engine_relieve(engine, little), PT_RELEASED_MODEL);
    assert_int_equal(pt_engine_relieve(engine, little), PT_RELEASED_NOTHING);
    assert_answers(engine, &first, 0);
    pt_engine_close(engine);
}

static void weights_go_into_memory_only_while_they_fit(void **state) {
    reply first = {0};
    pt_engine *engine = start(state, NULL, &first);
    assert_int_equal(pt_engine_relieve(engine, little), PT_RELEASED_CACHE);
    assert_int_equal(pt_engine_relieve(engine, little), PT_RELEASED_MODEL);

    pt_memory tight = around(total(engine, PT_KV_F16, 64), 1.1, 10);
    reading = &tight;
    reply none;
    pt_error error;
    assert_failed_with(answer(engine, &none, &error), &error, "too little memory is free");
    reading = &plenty;
    assert_answers(engine, &first, 0);
    pt_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(verdicts_count_what_is_free_and_what_could_be),
        SCRATCH_TEST(auto_is_the_most_that_the_share_and_free_memory_hold),
        SCRATCH_TEST(the_cache_gives_way_first_and_then_the_context),
        SCRATCH_TEST(what_cannot_shrink_enough_is_refused_unchanged),
        SCRATCH_TEST(pressure_takes_the_cache_then_the_model_and_both_come_back),
        SCRATCH_TEST(weights_go_into_memory_only_while_they_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
