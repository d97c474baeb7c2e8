// What a tokenizer knows once it is open: tokenizer.c fills it and encode.c reads it.
#pragma once

#include "gguf/format.h"
#include "gguf/spelling.h"
#include "text/string_list.h"
#include "text/tokenizer.h"
#include "text/words.h"

enum { PT_MAX_SPECIAL_BYTES = 255, PT_MAX_END_TOKENS = 20 };

// The special tokens of one length.
typedef struct pt_special_group {
    bool used;
    bool first_bytes[256];
} pt_special_group;

struct pt_tokenizer {
    pt_spelling spelling;
    pt_string_list tokens; // Spelled, but for the special ones.
    int32_t *types;
    char *pieces;
    size_t *piece_offsets; // One more than there are tokens.
    pt_special_group specials[PT_MAX_SPECIAL_BYTES + 1];

    pt_token bos; // These two are PT_NOT_FOUND unless the vocabulary adds them to a text.
    pt_token eos;
    pt_token ends[PT_MAX_END_TOKENS];
    size_t end_count;

    pt_lent_encoder lent; // Where it is set, the rest is not.

    // Where a list of merges decides: byte-level BPE, and Gemma 4.
    const pt_word_rules *rules;
    pt_word_splitter *splitter;
    pt_string_list merges; // "left right", the first to be applied first.

    // With SentencePiece's spelling.
    float *scores;         // NULL if all are equal.
    bool adds_space;       // Before the text, and after each special token.
    bool strips_space;     // After most special tokens.
    bool joins_space[256]; // Whether some token has this byte just before a space.
};

static inline bool pt_token_type_is_control(int32_t type) {
    return type == PT_TOKEN_CONTROL || type == PT_TOKEN_UNKNOWN;
}
