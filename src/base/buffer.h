// Bytes that grow. Start one zeroed. Running out of memory sticks, so one check serves many writes.
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct pt_buffer {
    char *data; // NULL until the first write; a NUL follows its bytes.
    size_t size;
    size_t capacity;
    bool failed;
} pt_buffer;

void pt_buffer_add(pt_buffer *buffer, pt_span bytes);
void pt_buffer_add_text(pt_buffer *buffer, const char *text);
PT_PRINTF(2) void pt_buffer_print(pt_buffer *buffer, const char *format, ...);

// Keeps the first `size` bytes, or drops the first `count`. Neither may pass the buffer's size.
void pt_buffer_cut(pt_buffer *buffer, size_t size);
void pt_buffer_drop(pt_buffer *buffer, size_t count);

// A NUL follows it.
static inline pt_span pt_buffer_span(const pt_buffer *buffer) {
    return (pt_span){buffer->data ? buffer->data : "", buffer->size};
}

// Whether every write succeeded.
bool pt_buffer_check(const pt_buffer *buffer, pt_error *error);

// Leaves it zeroed.
void pt_buffer_free(pt_buffer *buffer);
