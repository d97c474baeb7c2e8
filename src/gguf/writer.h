// Writes a GGUF file front to back, holding none of it in memory: first the keys, then the list
// of tensors, then their data. The file appears only when it is committed.
#pragma once

#include "base/file.h"
#include "base/span.h"
#include "gguf/tensor_type.h"

typedef struct pt_gguf_writer pt_gguf_writer;

pt_gguf_writer *pt_gguf_writer_open(const char *path, pt_error *error);

// Leaves nothing behind unless the file was committed.
void pt_gguf_writer_close(pt_gguf_writer *writer);

// A failure in one of these is reported by the next function that takes an error.
void pt_gguf_put_u32(pt_gguf_writer *writer, const char *key, uint32_t value);
void pt_gguf_put_float(pt_gguf_writer *writer, const char *key, float value);
void pt_gguf_put_bool(pt_gguf_writer *writer, const char *key, bool value);
void pt_gguf_put_string(pt_gguf_writer *writer, const char *key, pt_span value);
void pt_gguf_put_strings(pt_gguf_writer *writer, const char *key, const pt_span *values,
                         size_t count);
void pt_gguf_put_bools(pt_gguf_writer *writer, const char *key, const bool *values, size_t count);
void pt_gguf_put_i32s(pt_gguf_writer *writer, const char *key, const int32_t *values, size_t count);
void pt_gguf_put_floats(pt_gguf_writer *writer, const char *key, const float *values, size_t count);

// One row makes a tensor of one dimension.
void pt_gguf_put_tensor(pt_gguf_writer *writer, const char *name, pt_tensor_type type,
                        size_t row_length, size_t rows);

// Starts the data of the next tensor in the list, which then comes in pieces of any size.
void pt_gguf_start_data(pt_gguf_writer *writer);
bool pt_gguf_put_data(pt_gguf_writer *writer, const void *data, size_t size, pt_error *error);

bool pt_gguf_writer_commit(pt_gguf_writer *writer, pt_error *error);
