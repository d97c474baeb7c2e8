// Bytes that someone else owns, with no NUL after them.
#pragma once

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

// The first place in `span` that holds `part`, or NULL.
static inline const char *pt_span_find(pt_span span, pt_span part) {
    return span.size ? memmem(span.data, span.size, part.data, part.size) : NULL;
}

// The arguments for "%.*s" in a message, cut to a readable length.
#define PT_SPAN_ARGUMENTS(span) (int)((span).size < 80 ? (span).size : 80), (span).data
