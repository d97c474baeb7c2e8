#include "gguf/writer.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "gguf/format.h"

struct pt_gguf_writer {
    pt_new_file file;
    size_t position;
    size_t key_count;
    size_t tensor_count;
    size_t data_start; // 0 until the data starts.
    size_t data_size;  // What the listed tensors need, padding included.
    bool failed;
    pt_error failure;
    char buffer[1 << 20]; // Rows are small, and a system call for each would double the time.
};

static void put_bytes(pt_gguf_writer *writer, const void *data, size_t size) {
    if (writer->failed || size == 0)
        return;
    writer->failed = !pt_new_file_write(&writer->file, data, size, &writer->failure);
    writer->position += size;
}

static void put_number(pt_gguf_writer *writer, uint64_t number, size_t size) {
    put_bytes(writer, &number, size);
}

static void put_span(pt_gguf_writer *writer, pt_span span) {
    put_number(writer, span.size, 8);
    put_bytes(writer, span.data, span.size);
}

static void put_padding(pt_gguf_writer *writer) {
    static const char zeros[PT_GGUF_ALIGNMENT];
    put_bytes(writer, zeros, pt_round_up(writer->position, sizeof zeros) - writer->position);
}

static void put_counts(pt_gguf_writer *writer) {
    put_bytes(writer, PT_GGUF_MAGIC, 4);
    put_number(writer, PT_GGUF_VERSION, 4);
    put_number(writer, writer->tensor_count, 8);
    put_number(writer, writer->key_count, 8);
}

static bool check(const pt_gguf_writer *writer, pt_error *error) {
    if (writer->failed)
        *error = writer->failure;
    return !writer->failed;
}

pt_gguf_writer *pt_gguf_writer_open(const char *path, pt_error *error) {
    pt_gguf_writer *writer = pt_allocate(1, sizeof *writer, error);
    if (!writer || !pt_new_file_open(&writer->file, path, error)) {
        free(writer);
        return NULL;
    }
    setvbuf(writer->file.stream, writer->buffer, _IOFBF, sizeof writer->buffer);
    put_counts(writer); // Written again at the end, when they are known.
    return writer;
}

void pt_gguf_writer_close(pt_gguf_writer *writer) {
    if (writer)
        pt_new_file_discard(&writer->file);
    free(writer);
}

static void put_key(pt_gguf_writer *writer, const char *key, pt_value_type type) {
    put_span(writer, pt_span_of(key));
    put_number(writer, type, 4);
    writer->key_count++;
}

static void put_array_key(pt_gguf_writer *writer, const char *key, pt_value_type type,
                          size_t count) {
    put_key(writer, key, PT_VALUE_ARRAY);
    put_number(writer, type, 4);
    put_number(writer, count, 8);
}

void pt_gguf_put_u32(pt_gguf_writer *writer, const char *key, uint32_t value) {
    put_key(writer, key, PT_VALUE_U32);
    put_number(writer, value, 4);
}

void pt_gguf_put_float(pt_gguf_writer *writer, const char *key, float value) {
    put_key(writer, key, PT_VALUE_F32);
    put_bytes(writer, &value, sizeof value);
}

void pt_gguf_put_bool(pt_gguf_writer *writer, const char *key, bool value) {
    put_key(writer, key, PT_VALUE_BOOL);
    put_number(writer, value, 1);
}

void pt_gguf_put_string(pt_gguf_writer *writer, const char *key, pt_span value) {
    put_key(writer, key, PT_VALUE_STRING);
    put_span(writer, value);
}

void pt_gguf_put_strings(pt_gguf_writer *writer, const char *key, const pt_span *values,
                         size_t count) {
    put_array_key(writer, key, PT_VALUE_STRING, count);
    for (size_t i = 0; i < count; i++)
        put_span(writer, values[i]);
}

void pt_gguf_put_bools(pt_gguf_writer *writer, const char *key, const bool *values, size_t count) {
    put_array_key(writer, key, PT_VALUE_BOOL, count);
    put_bytes(writer, values, count * sizeof *values);
}

void pt_gguf_put_i32s(pt_gguf_writer *writer, const char *key, const int32_t *values,
                      size_t count) {
    put_array_key(writer, key, PT_VALUE_I32, count);
    put_bytes(writer, values, count * sizeof *values);
}

void pt_gguf_put_floats(pt_gguf_writer *writer, const char *key, const float *values,
                        size_t count) {
    put_array_key(writer, key, PT_VALUE_F32, count);
    put_bytes(writer, values, count * sizeof *values);
}

void pt_gguf_put_tensor(pt_gguf_writer *writer, const char *name, pt_tensor_type type,
                        size_t row_length, size_t rows) {
    put_span(writer, pt_span_of(name));
    put_number(writer, rows == 1 ? 1 : 2, 4);
    put_number(writer, row_length, 8);
    if (rows != 1)
        put_number(writer, rows, 8);
    put_number(writer, type, 4);
    put_number(writer, writer->data_size, 8);
    writer->data_size += pt_round_up(pt_type_bytes(type, row_length) * rows, PT_GGUF_ALIGNMENT);
    writer->tensor_count++;
}

void pt_gguf_start_data(pt_gguf_writer *writer) {
    put_padding(writer);
    if (writer->data_start == 0)
        writer->data_start = writer->position;
}

bool pt_gguf_put_data(pt_gguf_writer *writer, const void *data, size_t size, pt_error *error) {
    put_bytes(writer, data, size);
    return check(writer, error);
}

bool pt_gguf_writer_commit(pt_gguf_writer *writer, pt_error *error) {
    const char *path = writer->file.path.text;
    pt_gguf_start_data(writer); // Pads the last tensor too, as llama.cpp expects.
    if (!check(writer, error))
        return false;
    size_t written = writer->position - writer->data_start;
    if (written != writer->data_size)
        return PT_FAIL(error, "cannot write %s: its tensors need %zu bytes but got %zu", path,
                       writer->data_size, written);
    if (fseek(writer->file.stream, 0, SEEK_SET) != 0)
        return PT_FAIL_ERRNO(error, "cannot write %s", path);
    put_counts(writer);
    return check(writer, error) && pt_new_file_commit(&writer->file, error);
}
