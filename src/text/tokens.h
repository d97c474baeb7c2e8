#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
} pt_encode_options;
