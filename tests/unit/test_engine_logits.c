// How a text is cut into batches and shared among threads must not show in its logits. These tests
// use sessions, which can go back and give logits from the middle of a text.
#include <math.h>

#include "engine/native/model_reader.h"
#include "engine/native/session.h"
#include "engine/native/weights.h"
#include "support/check.h"
#include "support/tiny_model.h"

enum { SHORT_TEXT = PT_SHORT_BATCH + 3 };

// Relative errors. Prefill rounds weights and activations in its own way, by about 1% a product.
static const double ROUNDING = 0.08;

typedef float logit_rows[TINY_TEXT][TINY_VOCABULARY];

static logit_rows expected, found;

typedef struct rig {
    pt_gguf *file;
    pt_model model;
    pt_weights weights;
    pt_session *session;
} rig;

static void restart(rig *on, pt_config config) {
    pt_error error;
    pt_session_free(on->session);
    on->session = pt_session_create(&on->model, &config, &error);
    assert_succeeded(on->session, &error);
}

static void open_rig(rig *on, const char *path, pt_config config) {
    pt_error error;
    *on = (rig){.file = pt_gguf_open(path, &error)};
    assert_succeeded(on->file && pt_model_read(&on->model, on->file, &error), &error);
    restart(on, config);
    assert_succeeded(pt_weights_load(&on->weights, &on->model, on->file,
                                     (pt_weights_room){.in_memory = true},
                                     on->session->prefill_pool, NULL, &error),
                     &error);
}

static void close_rig(rig *on) {
    pt_session_free(on->session);
    pt_weights_free(&on->weights);
    pt_model_free(&on->model);
    pt_gguf_close(on->file);
}

// Goes back to `first`, and reads up to `end` at once. Only the wanted rows are left other than 0.
static void read_text(rig *on, size_t first, size_t end, size_t wanted, logit_rows rows) {
    assert_int_equal(pt_session_keep_shared(on->session, tiny_text(0, first)), first);
    memset(rows[first], 0, (end - first) * sizeof *rows);
    pt_reading reading = {tiny_text(first, end), wanted, keep_logits, rows, "reading", 0};
    pt_error error;
    assert_succeeded(pt_session_read(on->session, &reading, NULL, &error), &error);
    for (size_t position = first; position < end; position++)
        assert_int_equal(rows[position][0] != 0, position >= end - wanted);
}

static void read_singly(rig *on, size_t first, size_t end) {
    for (size_t position = first; position < end; position++)
        read_text(on, position, position + 1, 1, expected);
}

// A tolerance of 0 asks for the same values, none of which is zero or NaN: the same bits.
static void assert_rows(const rig *on, size_t first, size_t end, double tolerance) {
    for (size_t position = first; position < end; position++) {
        double errors = 0;
        double squares = 0;
        for (size_t i = 0; i < TINY_VOCABULARY; i++) {
            double value = expected[position][i];
            errors += (found[position][i] - value) * (found[position][i] - value);
            squares += value * value;
        }
        const pt_config *config = &on->session->config;
        if (!(sqrt(errors / squares) <= tolerance))
            fail_msg("%s, %s, %s cache: position %zu is off by %g", pt_gguf_path(on->file),
                     pt_tier_name(config->tier), pt_kv_type_name(config->kv_type), position,
                     sqrt(errors / squares));
    }
}

// Each family, with float weights, with biases and heads that share nothing, and with two types
// that have sub-scales, a head of two chunks and an output matrix of its own.
static void for_each_model(void **state, void (*check)(const char *path, pt_config config)) {
    for_each_config(write_tiny(state, "llama", tiny_shape(&pt_plan_llama), "F16").text, check);

    pt_stand_in_shape shape = tiny_shape(&pt_plan_qwen2);
    shape.model.kv_heads = 2;
    for_each_config(write_tiny(state, "qwen2", shape, "Q4_0").text, check);

    shape = tiny_shape(&pt_plan_qwen3);
    shape.model.head_size = 128;
    shape.model.feed_forward = 256;
    shape.model.has_output = true;
    for_each_config(write_tiny(state, "qwen3", shape, "Q4_K_M").text, check);
}

// A session runs no more threads than its set has cores, so this one names absent cores too.
static void use_threads(rig *on, size_t prefill, size_t decode) {
    pt_config config = on->session->config;
    pt_cpu_set cores = pt_cpu_set_allowed();
    for (size_t cpu = 0; cpu < pt_max(prefill, decode); cpu++)
        pt_cpu_set_add(&cores, cpu);
    config.prefill = (pt_team){cores, prefill};
    config.decode = (pt_team){cores, decode};
    restart(on, config);
    assert_int_equal(on->session->config.prefill.threads, prefill);
}

static void check_threads(const char *path, pt_config config) {
    static const size_t teams[][2] = {{1, 1}, {2, 3}, {8, 8}};
    rig on;
    open_rig(&on, path, config);
    for (size_t i = 0; i < PT_COUNT(teams); i++) {
        use_threads(&on, teams[i][0], teams[i][1]);
        read_text(&on, 0, SHORT_TEXT - 1, 2, i ? found : expected);
        read_text(&on, SHORT_TEXT - 1, SHORT_TEXT, 1, i ? found : expected);
        if (i)
            assert_rows(&on, SHORT_TEXT - 3, SHORT_TEXT, 0);
    }
    close_rig(&on);
}

static void threads_change_no_bit(void **state) {
    for_each_model(state, check_threads);
}

static void check_batches(const char *path, pt_config config) {
    rig on;
    open_rig(&on, path, config);
    read_singly(&on, 0, SHORT_TEXT);
    restart(&on, config);
    read_text(&on, 0, 3, 3, found);
    read_text(&on, 3, SHORT_TEXT, PT_SHORT_BATCH, found);
    assert_rows(&on, 0, SHORT_TEXT, 0);
    read_text(&on, SHORT_TEXT - 3, SHORT_TEXT, 1, found);
    assert_rows(&on, SHORT_TEXT - 1, SHORT_TEXT, 0);

    restart(&on, config);
    read_text(&on, 0, SHORT_TEXT, SHORT_TEXT, found);
    assert_rows(&on, 0, SHORT_TEXT, ROUNDING);
    close_rig(&on);
}

static void short_batches_equal_single_tokens_and_prefill_is_close(void **state) {
    for_each_model(state, check_batches);
}

static void check_border(rig *on, size_t border) {
    size_t first = border - PT_SHORT_BATCH / 2;
    read_text(on, 0, first, 0, found);
    read_singly(on, first, first + PT_SHORT_BATCH);
    for (size_t batch = 2; batch <= PT_SHORT_BATCH; batch++) {
        size_t start = border - batch / 2;
        read_text(on, start, start + batch, batch, found);
        assert_rows(on, start, start + batch, 0);
    }
}

static void check_borders(const char *path, pt_config config) {
    rig on;
    open_rig(&on, path, config);
    check_border(&on, PT_KV_BLOCK);
    size_t part = pt_attention_part(&on.model.layers->plan);
    check_border(&on, part);

    size_t end = part + PT_SHORT_BATCH / 2;
    // A long batch does not split its attention, so this checks how the parts are joined.
    read_text(&on, end - SHORT_TEXT, end, SHORT_TEXT, found);
    assert_rows(&on, end - PT_SHORT_BATCH, end, ROUNDING);

    use_threads(&on, 3, 5);
    read_text(&on, 0, end - PT_SHORT_BATCH, 0, found);
    read_text(&on, end - PT_SHORT_BATCH, end, PT_SHORT_BATCH, found);
    assert_rows(&on, end - PT_SHORT_BATCH, end, 0);
    close_rig(&on);
}

static void short_batches_equal_single_tokens_across_blocks_and_parts(void **state) {
    pt_stand_in_shape shape = tiny_shape(&pt_plan_llama);
    shape.model.layers = 1; // Filling the cache then takes no attention.
    for_each_config(write_tiny(state, "shallow", shape, "Q8_0").text, check_borders);
}

static void check_unwanted(const char *path, pt_config config) {
    enum { TEXT = PT_LOGIT_ROWS + 2 }; // Two rounds of logits, and two tiles of attention.
    rig on;
    open_rig(&on, path, config);
    read_text(&on, 0, TEXT, TEXT, expected);
    read_singly(&on, TEXT, TEXT + 1);
    // So few tokens take the last layer as decode does, and more take it as prefill does.
    static const size_t wanted[] = {0, 1, PT_SHORT_BATCH + 1};
    for (size_t i = 0; i < PT_COUNT(wanted); i++) {
        restart(&on, config);
        read_text(&on, 0, TEXT, wanted[i], found);
        assert_rows(&on, TEXT - wanted[i], TEXT, wanted[i] > PT_SHORT_BATCH ? 0 : ROUNDING);
        read_text(&on, TEXT, TEXT + 1, 1, found);
        assert_rows(&on, TEXT, TEXT + 1, 0);
    }
    close_rig(&on);
}

static void unwanted_tokens_change_nothing_for_the_others(void **state) {
    pt_path path = write_tiny(state, "qwen2", tiny_shape(&pt_plan_qwen2), "Q5_1");
    for_each_config(path.text, check_unwanted);
}

// Only a slow pass is cancelled in its middle, so this one is run to its end and then taken back.
static void a_cancelled_pass_keeps_the_recurrent_state_before_it(void **state) {
    enum { END = 2 * SHORT_TEXT };
    rig on;
    open_rig(&on, write_tiny(state, "qwen35", tiny_shape(&pt_plan_qwen35), "Q8_0").text,
             tiny_config(PT_TIER_PORTABLE, PT_KV_F16, 64));
    read_text(&on, 0, END, END, expected);
    read_text(&on, 0, SHORT_TEXT, 0, found);
    pt_pass *pass = &on.session->pass;
    pt_state_begin_pass(&pass->state, END, true);
    pt_pass_plan_batch(pass, tiny_text(END, END + SHORT_TEXT), SHORT_TEXT, 0, 0);
    assert_true(pt_pass_run(pass, on.session->prefill_pool, &(pt_progress_part){0}, NULL));
    pt_state_undo_pass(&pass->state, SHORT_TEXT);
    read_text(&on, SHORT_TEXT, END, SHORT_TEXT, found);
    assert_rows(&on, SHORT_TEXT, END, 0);
    close_rig(&on);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(threads_change_no_bit),
        SCRATCH_TEST(a_cancelled_pass_keeps_the_recurrent_state_before_it),
        SCRATCH_TEST(short_batches_equal_single_tokens_and_prefill_is_close),
        SCRATCH_TEST(short_batches_equal_single_tokens_across_blocks_and_parts),
        SCRATCH_TEST(unwanted_tokens_change_nothing_for_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
