// A GGUF file, mapped. Opening checks every count, offset and size, so nothing that these
// functions return points outside the file.
#pragma once

#include "base/file.h"
#include "base/span.h"
#include "gguf/tensor_type.h"

typedef struct pt_gguf pt_gguf;

typedef struct pt_tensor {
    const char *name;
    pt_tensor_type type;
    size_t shape[4]; // shape[0] is the length of a row; unused dimensions are 1.
    const uint8_t *data;
    size_t size;
} pt_tensor;

pt_gguf *pt_gguf_open(const char *path, pt_error *error);

// For a reader of metadata and sizes: a tensor may have any type, and then includes its padding.
pt_gguf *pt_gguf_open_any_type(const char *path, pt_error *error);
void pt_gguf_close(pt_gguf *file);

const char *pt_gguf_path(const pt_gguf *file);
const pt_mapping *pt_gguf_mapping(const pt_gguf *file);

size_t pt_gguf_tensor_count(const pt_gguf *file);
const pt_tensor *pt_gguf_tensor_at(const pt_gguf *file, size_t index);
const pt_tensor *pt_gguf_find_tensor(const pt_gguf *file, const char *name); // NULL when absent.

typedef enum pt_presence {
    PT_REQUIRED,
    PT_OPTIONAL, // An absent key succeeds and leaves *value as it was.
} pt_presence;

// A key of the wrong type is an error. Any integer type that holds the value will do.
bool pt_gguf_get_u32(const pt_gguf *file, const char *key, pt_presence presence, uint32_t *value,
                     pt_error *error);
bool pt_gguf_get_float(const pt_gguf *file, const char *key, pt_presence presence, float *value,
                       pt_error *error);
bool pt_gguf_get_bool(const pt_gguf *file, const char *key, pt_presence presence, bool *value,
                      pt_error *error);
bool pt_gguf_get_string(const pt_gguf *file, const char *key, pt_presence presence, pt_span *value,
                        pt_error *error);

// One whole number, or an array of up to `most` numbers or booleans.
bool pt_gguf_get_list(const pt_gguf *file, const char *key, pt_presence presence, uint32_t *values,
                      size_t most, size_t *count, pt_error *error);

// Arrays come as a copy that the caller frees. The spans point into the file.
bool pt_gguf_get_strings(const pt_gguf *file, const char *key, pt_presence presence,
                         pt_span **values, size_t *count, pt_error *error);
bool pt_gguf_get_i32s(const pt_gguf *file, const char *key, pt_presence presence, int32_t **values,
                      size_t *count, pt_error *error);
bool pt_gguf_get_floats(const pt_gguf *file, const char *key, pt_presence presence, float **values,
                        size_t *count, pt_error *error);
