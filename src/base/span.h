// Bytes that someone else owns, with no NUL after them.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

typedef struct pt_span {
    const char *data;
    size_t size;
} pt_span;

static inline pt_span pt_span_of(const char *text) {
    return (pt_span){text, strlen(text)};
}

static inline bool pt_span_is(pt_span span, const char *text) {
    return span.size == strlen(text) && (span.size == 0 || memcmp(span.data, text, span.size) == 0);
}

static inline bool pt_span_is_any_case(pt_span span, const char *text) {
    return span.size == strlen(text) && strncasecmp(span.data, text, span.size) == 0;
}

// Without the white space at its ends.
static inline pt_span pt_span_trim(pt_span span) {
    while (span.size && isspace((unsigned char)span.data[0]))
        span = (pt_span){span.data + 1, span.size - 1};
    while (span.size && isspace((unsigned char)span.data[span.size - 1]))
        span.size--;
    return span;
}

// The first place in `span` that holds `part`, or NULL.
static inline const char *pt_span_find(pt_span span, pt_span part) {
    return span.size ? memmem(span.data, span.size, part.data, part.size) : NULL;
}

// The arguments for "%.*s" in a message, cut to a readable length.
#define PT_SPAN_ARGUMENTS(span) (int)((span).size < 80 ? (span).size : 80), (span).data
