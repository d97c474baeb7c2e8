#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "gguf/reader.h"
#include "gguf/stand_in/stand_in.h"
#include "store/stand_in.h"
#include "support/check.h"
#include "support/scratch.h"
#include "text/tokenizer.h"

// Four query heads to a key-value head, so that the mixes have every type.
static const pt_stand_in_shape tiny = {
    .model =
        {
            .name = "tiny",
            .family = &pt_plan_qwen2,
            .layers = 1,
            .width = 256,
            .feed_forward = 256,
            .heads = 4,
            .kv_heads = 1,
            .head_size = 64,
            .vocabulary = 1100,
            .context = 64,
            .norm_epsilon = 1e-6F,
            .rope = {.base = 1e4F},
        },
    .pre_tokenizer = "qwen2",
};

static pt_gguf *open_tiny(void **state, const char *quant) {
    pt_error error;
    pt_path path = scratch_path(state, quant);
    const pt_type_mix *mix = pt_type_mix_find(pt_span_of(quant), &error);
    assert_succeeded(mix && pt_stand_in_write(&tiny, mix, path.text, NULL, &error), &error);
    pt_gguf *file = pt_gguf_open(path.text, &error);
    assert_succeeded(file, &error);
    return file;
}

static void assert_normal_scales(const pt_tensor *matrix) {
    size_t step = pt_type_bytes(matrix->type, pt_type_block_values(matrix->type));
    for (size_t at = 0; step > 4 && at < matrix->size; at += step) {
        pt_block_fields fields;
        pt_type_split_block(matrix->type, matrix->data + at, &fields);
        assert_in_range(fields.scale & 0x7fff, 0x400, 0x7bff);
        assert_true(matrix->type != PT_TYPE_Q8_0 || !memchr(fields.codes, 0x80, 32));
    }
}

static void assert_ordinary_values(const pt_tensor *matrix) {
    static float values[256 * 256];
    size_t count = pt_min(matrix->shape[0] * matrix->shape[1], PT_COUNT(values));
    pt_type_to_floats(matrix->type, matrix->data, count, values);
    double sum = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        squares += (double)values[i] * values[i];
    }
    assert_true(fabs(sum / (double)count) < 0.01);
    assert_true(fabs(sqrt(squares / (double)count) - 0.125) < 0.025);
}

static void weights_are_ordinary_in_every_type(void **state) {
    static const char *const quants[] = {"Q4_0",   "Q4_1",   "Q5_0", "Q5_1",   "Q8_0",
                                         "Q4_K_M", "Q5_K_M", "Q6_K", "IQ4_NL", "IQ4_XS",
                                         "F16",    "BF16",   "F32"};
    uint32_t seen = 0;
    for (size_t i = 0; i < PT_COUNT(quants); i++) {
        pt_gguf *file = open_tiny(state, quants[i]);
        for (size_t index = 0; index < pt_gguf_tensor_count(file); index++) {
            const pt_tensor *tensor = pt_gguf_tensor_at(file, index);
            if (tensor->shape[1] == 1)
                continue;
            assert_normal_scales(tensor);
            assert_ordinary_values(tensor);
            seen |= 1U << tensor->type;
        }
        pt_gguf_close(file);
    }
    assert_int_equal(__builtin_popcount(seen), 13);
}

static void it_is_labelled_and_repeatable(void **state) {
    pt_gguf *first = open_tiny(state, "Q4_K_M");
    pt_gguf *second = open_tiny(state, "q4_k_m");
    pt_error error;
    bool is_stand_in = false;
    assert_true(pt_gguf_get_bool(first, PT_STAND_IN_KEY, PT_REQUIRED, &is_stand_in, &error));
    assert_true(is_stand_in);
    const pt_mapping *bytes = pt_gguf_mapping(first);
    assert_int_equal(pt_gguf_mapping(second)->size, bytes->size);
    assert_memory_equal(pt_gguf_mapping(second)->data, bytes->data, bytes->size);
    pt_gguf_close(first);
    pt_gguf_close(second);
}

static void its_vocabulary_spells_every_byte_and_merges(void **state) {
    pt_error error;
    pt_gguf *file = open_tiny(state, "Q8_0");
    pt_tokenizer *tokenizer = pt_tokenizer_open(file, &error);
    assert_succeeded(tokenizer, &error);
    bool seen[256] = {0};
    for (pt_token token = 0; token < 256; token++) {
        pt_span piece = pt_tokenizer_piece(tokenizer, token);
        assert_true(piece.size == 1 && !seen[(uint8_t)piece.data[0]]);
        seen[(uint8_t)piece.data[0]] = true;
    }
    pt_tokens tokens = {0};
    assert_succeeded(pt_tokenizer_encode(tokenizer, pt_span_of("we at"), (pt_encode_options){0},
                                         &tokens, &error),
                     &error);
    assert_int_equal(tokens.count, 2);
    free(tokens.items);
    pt_tokenizer_close(tokenizer);
    pt_gguf_close(file);
}

static bool stop_soon(void *context, const char *task, double fraction) {
    (void)context;
    (void)task;
    return fraction < 0.001;
}

static void cancelling_leaves_nothing(void **state) {
    pt_error error;
    pt_path path;
    pt_progress progress = {.report = stop_soon};
    assert_false(pt_stand_in_path("shape:smollm2-135m:Q4_0", *state, &progress, &path, &error));
    assert_true(error.cancelled);
    assert_int_equal(count_scratch_files(state), 0);
}

static void every_spelling_finds_the_kept_file(void **state) {
    static const char *const specs[] = {PT_DEFAULT_STAND_IN, "SHAPE:Llama-3.2-1B:q4_0",
                                        "shape:llama-3.2-1b"};
    pt_error error;
    pt_path kept = scratch_path(state, "llama-3.2-1b-Q4_0.gguf");
    pt_new_file file;
    assert_true(pt_new_file_open(&file, kept.text, &error) && pt_new_file_commit(&file, &error));
    pt_progress progress = {.report = stop_soon}; // Fails any attempt to write it again.
    for (size_t i = 0; i < PT_COUNT(specs); i++) {
        pt_path path;
        assert_succeeded(pt_stand_in_path(specs[i], *state, &progress, &path, &error), &error);
        assert_string_equal(path.text, kept.text);
    }
}

static void only_a_dead_writers_draft_is_removed(void **state) {
    pt_error error;
    pt_path path;
    pt_new_file live;
    assert_true(pt_new_file_open(&live, scratch_path(state, "live.gguf").text, &error));
    pt_new_file dead;
    assert_true(pt_new_file_open(&dead, scratch_path(state, "dead.gguf").text, &error));
    fclose(dead.stream);
    pt_progress progress = {.report = stop_soon};
    assert_false(pt_stand_in_path("shape:smollm2-135m", *state, &progress, &path, &error));
    assert_int_equal(count_scratch_files(state), 1);
    assert_succeeded(pt_new_file_commit(&live, &error), &error);
}

static void a_wrong_spec_lists_the_choices(void **state) {
    pt_error error;
    pt_path path;
    assert_failed_with(pt_stand_in_path("shape:../x:Q4_0", *state, NULL, &path, &error), &error,
                       "the shape \"../x\" is not one of llama-3.2-1b, llama-3.2-3b, ");
    assert_failed_with(pt_stand_in_path("shape:qwen3-0.6b:Q2_K", *state, NULL, &path, &error),
                       &error, "the quantization \"Q2_K\" is not one of Q4_0, Q4_1, ");
    assert_failed_with(pt_stand_in_path("x", *state, NULL, &path, &error), &error,
                       "shape:NAME:QUANT");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(weights_are_ordinary_in_every_type),
        SCRATCH_TEST(it_is_labelled_and_repeatable),
        SCRATCH_TEST(its_vocabulary_spells_every_byte_and_merges),
        SCRATCH_TEST(cancelling_leaves_nothing),
        SCRATCH_TEST(every_spelling_finds_the_kept_file),
        SCRATCH_TEST(only_a_dead_writers_draft_is_removed),
        SCRATCH_TEST(a_wrong_spec_lists_the_choices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
