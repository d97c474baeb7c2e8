// Reads a file's header front to back. Past the end it gives zeros and remembers, so that a whole
// record needs one check.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

typedef struct pt_cursor {
    const uint8_t *next;
    size_t left;
    bool overran;
} pt_cursor;

static inline pt_span pt_cursor_take(pt_cursor *cursor, uint64_t size) {
    if (size > cursor->left) {
        cursor->overran = true;
        cursor->left = 0;
        return (pt_span){"", 0};
    }
    if (!cursor->next) // An empty file has no address.
        return (pt_span){"", 0};
    pt_span taken = {(const char *)cursor->next, size};
    cursor->next += size;
    cursor->left -= size;
    return taken;
}

// An unsigned number of up to 8 bytes.
static inline uint64_t pt_cursor_number(pt_cursor *cursor, size_t size) {
    uint64_t number = 0;
    pt_span taken = pt_cursor_take(cursor, size);
    if (taken.size == size)
        memcpy(&number, taken.data, size);
    return number;
}

static inline pt_span pt_cursor_string(pt_cursor *cursor) {
    return pt_cursor_take(cursor, pt_cursor_number(cursor, 8));
}

static inline bool pt_cursor_check(const pt_cursor *cursor, pt_error *error) {
    return !cursor->overran || PT_FAIL(error, "the file is truncated: it ends inside its header");
}
