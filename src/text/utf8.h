// Finding the characters in bytes that may not be UTF-8.
#pragma once

#include "base/span.h"

enum { PT_UTF8_MAX_BYTES = 4 };

typedef enum pt_utf8_kind {
    PT_UTF8_WHOLE,
    PT_UTF8_CUT,     // The text ends inside a character.
    PT_UTF8_INVALID, // What Unicode says to replace with one U+FFFD.
} pt_utf8_kind;

typedef struct pt_utf8_unit {
    pt_utf8_kind kind;
    size_t size; // At least 1.
} pt_utf8_unit;

// What starts at `offset`, which is less than the text's size.
pt_utf8_unit pt_utf8_at(pt_span text, size_t offset);

// Makes whole characters of pieces that split them anywhere. Start it zeroed but for the callback.
typedef struct pt_utf8_stream {
    // Gets one character at a time, and U+FFFD for bytes that make none.
    void (*on_character)(void *context, pt_span character);
    void *context;
    char held[PT_UTF8_MAX_BYTES];
    size_t held_size;
} pt_utf8_stream;

void pt_utf8_stream_write(pt_utf8_stream *stream, pt_span piece);

// A character that is still unfinished comes out as U+FFFD.
void pt_utf8_stream_finish(pt_utf8_stream *stream);
