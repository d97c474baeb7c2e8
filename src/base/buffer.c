#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

static bool make_room(pt_buffer *buffer, size_t extra) {
    size_t needed = buffer->size + extra + 1;
    if (buffer->failed || needed <= buffer->capacity)
        return !buffer->failed;
    size_t capacity = pt_max(pt_max(needed, 64), 2 * buffer->capacity);
    char *data = realloc(buffer->data, capacity);
    buffer->failed = !data;
    if (data) {
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return data != NULL;
}

void pt_buffer_add(pt_buffer *buffer, pt_span bytes) {
    if (!make_room(buffer, bytes.size))
        return;
    if (bytes.size)
        memcpy(buffer->data + buffer->size, bytes.data, bytes.size);
    pt_buffer_cut(buffer, buffer->size + bytes.size);
}

void pt_buffer_add_text(pt_buffer *buffer, const char *text) {
    pt_buffer_add(buffer, pt_span_of(text));
}

void pt_buffer_print(pt_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    pt_buffer_add(buffer, (pt_span){text, (size_t)size});
    free(text);
}

void pt_buffer_cut(pt_buffer *buffer, size_t size) {
    buffer->size = size;
    if (buffer->data)
        buffer->data[size] = '\0';
}

void pt_buffer_drop(pt_buffer *buffer, size_t count) {
    if (count)
        memmove(buffer->data, buffer->data + count, buffer->size - count);
    pt_buffer_cut(buffer, buffer->size - count);
}

bool pt_buffer_check(const pt_buffer *buffer, pt_error *error) {
    return !buffer->failed || PT_FAIL(error, "out of memory after %zu bytes of text", buffer->size);
}

void pt_buffer_free(pt_buffer *buffer) {
    free(buffer->data);
    *buffer = (pt_buffer){0};
}
