// Reads text that may not all be there yet. What is read without starving stays true whatever
// follows, so a reader is written as if it had the whole text, and is run again if it starved.
#pragma once

#include "base/buffer.h"

typedef struct pt_scanner {
    pt_span text;
    size_t at;
    bool starved; // It has looked past the end.
} pt_scanner;

enum { PT_SCAN_END = -1 };

static inline bool pt_is_space(int byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

// The next byte, or PT_SCAN_END.
int pt_scan_peek(pt_scanner *scanner);

void pt_scan_space(pt_scanner *scanner);

// Each of these two moves past `text` if it comes next, and otherwise stays. NULL is empty.
bool pt_scan_exact(pt_scanner *scanner, const char *text);
// With any white space or none before it and around its punctuation.
bool pt_scan_take(pt_scanner *scanner, const char *text);

// Moves past the next `end` and gives what came before it. With none, it moves to the end.
bool pt_scan_until(pt_scanner *scanner, const char *end, pt_span *before);

// A name or a key with no quotes: up to the punctuation of any syntax, less white space around it.
pt_span pt_scan_word(pt_scanner *scanner);

// Whether all of `text` is read as one such word.
bool pt_is_word(pt_span text);

// Adds a value as JSON. It may be JSON or Python, with keys that have no quotes and, unless `quote`
// is NULL, with strings between two of those. Numbers keep their digits.
bool pt_scan_literal(pt_scanner *scanner, const char *quote, pt_buffer *json);

// Adds `text` as a JSON string.
void pt_add_json_string(pt_buffer *json, pt_span text);
