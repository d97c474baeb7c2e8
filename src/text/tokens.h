#pragma once

#include <stdint.h>

#include "base/span.h"

enum { PT_MAX_TEXT_BYTES = 64 << 20 };

typedef int32_t pt_token;

// A list that its holder frees with free(items).
typedef struct pt_tokens {
    pt_token *items;
    size_t count;
} pt_tokens;

typedef struct pt_encode_options {
    bool add_special;   // Add BOS and EOS where the vocabulary asks for them.
    bool parse_special; // Read the text of a control token as that token.
    // NULL, or a flag for each byte that must stay text, as a message's must. Such a byte is never
    // part of a control token, of an added token such as "<think>" that occurs in `markup`, or of
    // one such as "<|user|>", which a template may put together from a role.
    const uint8_t *plain;
    pt_span markup;
} pt_encode_options;

// Whether `size` bytes of `text` from `at` on, which spell a control or added token, stand for it.
static inline bool pt_may_be_special(const pt_encode_options *options, pt_span text, size_t at,
                                     size_t size, bool is_control) {
    if (!options->plain || !memchr(options->plain + at, true, size))
        return options->parse_special || !is_control;
    pt_span name = {text.data + at, size};
    if (is_control || (size > 2 && memcmp(name.data, "<|", 2) == 0))
        return false;
    // Some vocabularies add runs of white space, which templates hold too.
    return !strchr("<[", *name.data) || !pt_span_find(options->markup, name);
}

static inline pt_tokens pt_tokens_slice(pt_tokens tokens, size_t first, size_t end) {
    return (pt_tokens){tokens.items + first, end - first};
}

static inline size_t pt_tokens_shared(pt_tokens a, pt_tokens b) {
    size_t shared = 0;
    while (shared < a.count && shared < b.count && a.items[shared] == b.items[shared])
        shared++;
    return shared;
}
