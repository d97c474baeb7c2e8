// The reader and the writer. Bad files are made by changing the bytes of a good one.
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "gguf/reader.h"
#include "gguf/writer.h"
#include "support/check.h"
#include "support/scratch.h"

static const pt_span words[] = {{"one", 3}, {"", 0}, {"a\0b", 3}};
static const int32_t integers[] = {INT32_MIN, 0, 7};
static const float reals[] = {-1.5F, 0, 3};
static const uint8_t blocks[16 * 18] = {1, 2, [16 * 18 - 1] = 3};

static pt_gguf_writer *start_sample(const char *path) {
    pt_error error;
    pt_gguf_writer *writer = pt_gguf_writer_open(path, &error);
    assert_succeeded(writer, &error);
    pt_gguf_put_u32(writer, "general.alignment", 32);
    pt_gguf_put_u32(writer, "split.count", 1);
    pt_gguf_put_u32(writer, "key.count", UINT32_MAX);
    pt_gguf_put_float(writer, "key.ratio", 0.25F);
    pt_gguf_put_bool(writer, "key.flag", true);
    pt_gguf_put_string(writer, "key.text", pt_span_of("hello"));
    pt_gguf_put_strings(writer, "key.words", words, PT_COUNT(words));
    pt_gguf_put_i32s(writer, "key.integers", integers, PT_COUNT(integers));
    pt_gguf_put_floats(writer, "key.reals", reals, PT_COUNT(reals));
    pt_gguf_put_tensor(writer, "vector", PT_TYPE_F32, PT_COUNT(reals), 1);
    pt_gguf_put_tensor(writer, "matrix", PT_TYPE_Q4_0, 64, 8);
    pt_gguf_start_data(writer);
    assert_succeeded(pt_gguf_put_data(writer, reals, sizeof reals, &error), &error);
    return writer;
}

static pt_path write_sample(void **state) {
    pt_error error;
    pt_path path = scratch_path(state, "sample.gguf");
    pt_gguf_writer *writer = start_sample(path.text);
    pt_gguf_start_data(writer);
    assert_succeeded(pt_gguf_put_data(writer, blocks, 5, &error) &&
                         pt_gguf_put_data(writer, blocks + 5, sizeof blocks - 5, &error) &&
                         pt_gguf_writer_commit(writer, &error),
                     &error);
    pt_gguf_writer_close(writer);
    return path;
}

typedef struct file_bytes {
    uint8_t data[1024];
    size_t size;
} file_bytes;

static file_bytes sample_bytes(void **state) {
    pt_error error;
    file_bytes bytes = {0};
    char *data = pt_read_file(write_sample(state).text, sizeof bytes.data, &bytes.size, &error);
    assert_succeeded(data, &error);
    memcpy(bytes.data, data, bytes.size);
    free(data);
    return bytes;
}

static pt_gguf *open_bytes(void **state, const file_bytes *bytes, pt_error *error) {
    pt_path path = scratch_path(state, "changed.gguf");
    remove(path.text); // Truncating it instead makes some file systems wait for the disk.
    pt_new_file file;
    assert_succeeded(pt_new_file_open(&file, path.text, error) &&
                         pt_new_file_write(&file, bytes->data, bytes->size, error) &&
                         fflush(file.stream) == 0 && rename(file.draft.text, path.text) == 0,
                     error);
    pt_new_file_discard(&file);
    return pt_gguf_open(path.text, error);
}

// Writes a number `distance` bytes after the end of a name.
static void patch(file_bytes *bytes, const char *name, int distance, uint64_t value, size_t size) {
    uint8_t *found = memmem(bytes->data, bytes->size, name, strlen(name));
    assert_non_null(found);
    memcpy(found + strlen(name) + distance, &value, size);
}

static void keys_come_back(void **state) {
    pt_error error;
    pt_gguf *file = pt_gguf_open(write_sample(state).text, &error);
    assert_succeeded(file, &error);
    uint32_t number = 0;
    float ratio = 0;
    bool flag = false;
    pt_span text = {0};
    pt_span *found_words = NULL;
    int32_t *found_integers = NULL;
    float *found_reals = NULL;
    size_t counts[3] = {0};
    assert_true(pt_gguf_get_u32(file, "key.count", PT_REQUIRED, &number, &error));
    assert_true(pt_gguf_get_u32(file, "absent", PT_OPTIONAL, &number, &error));
    assert_true(pt_gguf_get_float(file, "key.ratio", PT_REQUIRED, &ratio, &error));
    assert_true(pt_gguf_get_bool(file, "key.flag", PT_REQUIRED, &flag, &error));
    assert_true(pt_gguf_get_string(file, "key.text", PT_REQUIRED, &text, &error));
    assert_true(
        pt_gguf_get_strings(file, "key.words", PT_REQUIRED, &found_words, &counts[0], &error));
    assert_true(
        pt_gguf_get_i32s(file, "key.integers", PT_REQUIRED, &found_integers, &counts[1], &error));
    assert_true(
        pt_gguf_get_floats(file, "key.reals", PT_REQUIRED, &found_reals, &counts[2], &error));
    assert_true(number == UINT32_MAX && ratio == 0.25F && flag && pt_span_is(text, "hello"));
    assert_true(counts[0] == 3 && counts[1] == 3 && counts[2] == 3);
    for (size_t i = 0; i < PT_COUNT(words); i++) {
        assert_int_equal(found_words[i].size, words[i].size);
        assert_memory_equal(found_words[i].data, words[i].data, words[i].size);
    }
    assert_memory_equal(found_integers, integers, sizeof integers);
    assert_memory_equal(found_reals, reals, sizeof reals);
    free(found_words);
    free(found_integers);
    free(found_reals);
    pt_gguf_close(file);
}

static void tensors_come_back(void **state) {
    pt_error error;
    pt_gguf *file = pt_gguf_open(write_sample(state).text, &error);
    assert_succeeded(file, &error);
    assert_int_equal(pt_gguf_tensor_count(file), 2);
    assert_null(pt_gguf_find_tensor(file, "absent"));
    assert_memory_equal(pt_gguf_find_tensor(file, "vector")->data, reals, sizeof reals);
    const pt_tensor *matrix = pt_gguf_tensor_at(file, 1);
    assert_ptr_equal(pt_gguf_find_tensor(file, "matrix"), matrix);
    assert_int_equal(matrix->type, PT_TYPE_Q4_0);
    assert_memory_equal(matrix->shape, ((size_t[]){64, 8, 1, 1}), sizeof matrix->shape);
    assert_int_equal(matrix->size, sizeof blocks);
    assert_memory_equal(matrix->data, blocks, sizeof blocks);
    pt_gguf_close(file);
}

static void wrong_keys_are_named(void **state) {
    pt_error error;
    file_bytes bytes = sample_bytes(state);
    patch(&bytes, "key.count", 0, 5, 4); // Now a signed -1.
    pt_gguf *file = open_bytes(state, &bytes, &error);
    assert_succeeded(file, &error);
    uint32_t number;
    assert_failed_with(pt_gguf_get_u32(file, "absent", PT_REQUIRED, &number, &error), &error,
                       "changed.gguf: the key absent is missing");
    assert_failed_with(pt_gguf_get_u32(file, "key.text", PT_OPTIONAL, &number, &error), &error,
                       "key.text has the type string, not integer");
    assert_failed_with(pt_gguf_get_u32(file, "key.integers", PT_OPTIONAL, &number, &error), &error,
                       "has the type integer array, not integer");
    assert_failed_with(pt_gguf_get_u32(file, "key.count", PT_OPTIONAL, &number, &error), &error,
                       "key.count has a value outside 0 to 4294967295");
    pt_gguf_close(file);
}

static void each_broken_rule_is_named(void **state) {
    static const struct {
        const char *after;
        int distance;
        uint64_t value;
        size_t size;
        const char *message;
    } cases[] = {
        {"GGUF", -4, '<', 1, "not a GGUF file"},
        {"GGUF", 0, 1, 4, "GGUF version 1 is not supported"},
        {"GGUF", 0, 0x03000000, 4, "big-endian"},
        {"GGUF", 4, 65537, 8, "65537 tensors; the limit is 65536"},
        {"GGUF", 12, UINT64_MAX, 8, "keys; the limit is 65536"},
        {"general.alignment", 4, 0, 4, "general.alignment is 0"},
        {"general.alignment", 4, 48, 4, "general.alignment is 48"},
        {"split.count", 4, 3, 4, "one of 3 parts of a split model"},
        {"key.ratio", -5, 0x746e756f63 /* count */, 5, "the key key.count appears twice"},
        {"key.flag", 0, 13, 4, "key.flag has the unknown value type 13"},
        {"key.text", 4, UINT64_MAX, 8, "truncated"},
        {"key.words", 4, 9, 4, "key.words holds arrays inside an array"},
        {"key.reals", 8, UINT64_C(1) << 62, 8, "items; the limit is"},
        {"matrix", -14, 64, 8, "must be under 64 bytes"},
        {"matrix", -1, 0, 1, "with no NUL"},
        {"matrix", -6, 0x726f74636576 /* vector */, 6, "the tensor vector appears twice"},
        {"matrix", 0, 5, 4, "matrix has 5 dimensions"},
        {"matrix", 4, 48, 8, "matrix has rows of 48 values; Q4_0 needs a multiple of 32"},
        {"matrix", 12, 0, 8, "matrix has a dimension of 0"},
        {"matrix", 12, UINT64_C(1) << 58, 8, "from 1 to 2^40 values"},
        {"matrix", 20, 10, 4, "the tensor matrix has the type Q2_K, which is not supported"},
        {"matrix", 20, 4000, 4, "the tensor matrix has the unknown type 4000"},
        {"matrix", 24, 16, 8, "matrix is at offset 16, not a multiple of 32"},
        {"matrix", 24, 0, 8, "matrix starts before the previous one ends"},
        {"matrix", 24, UINT64_MAX - 31, 8, "truncated"},
    };
    const file_bytes sample = sample_bytes(state);
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        file_bytes bytes = sample;
        patch(&bytes, cases[i].after, cases[i].distance, cases[i].value, cases[i].size);
        assert_failed_with(open_bytes(state, &bytes, &error), &error, cases[i].message);
    }
    assert_failed_with(pt_gguf_open("absent.gguf", &error), &error, "cannot open absent.gguf");
}

static void every_truncation_is_refused(void **state) {
    pt_error error;
    for (file_bytes bytes = sample_bytes(state); bytes.size-- > 0;)
        assert_failed_with(open_bytes(state, &bytes, &error), &error,
                           bytes.size < 4 ? "not a GGUF file" : "the file is truncated");
}

static void assert_inside(const pt_gguf *file, const void *data, size_t size) {
    const pt_mapping *mapping = pt_gguf_mapping(file);
    size_t offset = (uintptr_t)data - (uintptr_t)mapping->data;
    assert_true(offset <= mapping->size && size <= mapping->size - offset);
}

static void assert_all_inside(const pt_gguf *file) {
    for (size_t i = 0; i < pt_gguf_tensor_count(file); i++)
        assert_inside(file, pt_gguf_tensor_at(file, i)->data, pt_gguf_tensor_at(file, i)->size);
    pt_error error;
    pt_span *spans = NULL;
    size_t count = 0;
    pt_gguf_get_strings(file, "key.words", PT_OPTIONAL, &spans, &count, &error);
    for (size_t i = 0; i < count; i++)
        assert_inside(file, spans[i].data, spans[i].size);
    free(spans);
}

static void a_corrupt_file_never_points_outside_itself(void **state) {
    enum { TRIALS = 4000 };
    const file_bytes sample = sample_bytes(state);
    pt_random random = {1};
    size_t opened = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        file_bytes bytes = sample;
        for (size_t changes = 1 + trial % 3; changes > 0; changes--) {
            uint8_t value = (uint8_t)pt_random_next(&random);
            bytes.data[pt_random_next(&random) % (bytes.size - sizeof blocks)] = value >> trial % 8;
        }
        pt_error error;
        pt_gguf *file = open_bytes(state, &bytes, &error);
        if (file)
            assert_all_inside(file);
        opened += file != NULL;
        pt_gguf_close(file);
    }
    assert_in_range(opened, TRIALS / 20, TRIALS - TRIALS / 20);
}

static void an_unfinished_file_never_appears(void **state) {
    pt_error error;
    pt_gguf_writer *writer = start_sample(scratch_path(state, "unfinished.gguf").text);
    assert_failed_with(pt_gguf_writer_commit(writer, &error), &error, "need 320 bytes but got 32");
    pt_gguf_writer_close(writer);
    assert_int_equal(count_scratch_files(state), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(keys_come_back),
        SCRATCH_TEST(tensors_come_back),
        SCRATCH_TEST(wrong_keys_are_named),
        SCRATCH_TEST(each_broken_rule_is_named),
        SCRATCH_TEST(every_truncation_is_refused),
        SCRATCH_TEST(a_corrupt_file_never_points_outside_itself),
        SCRATCH_TEST(an_unfinished_file_never_appears),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
