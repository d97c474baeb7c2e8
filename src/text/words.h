// The pre-tokenizers of byte-level BPE, which cut a text into words that no token may span.
#pragma once

#include "base/error.h"
#include "base/span.h"

enum { PT_MAX_WORD_PATTERNS = 4 };

typedef struct pt_word_rules {
    const char *names[10]; // The values of tokenizer.ggml.pre that mean these rules.
    // Each cuts the pieces of the one before at both ends of every match.
    const char *patterns[PT_MAX_WORD_PATTERNS];
    bool whole_words; // A word that is a token is that token, whatever the merges make.
    bool adds_bos;    // Unless the file says otherwise.
} pt_word_rules;

// NULL for an unknown name.
const pt_word_rules *pt_word_rules_find(pt_span name);

typedef struct pt_word_splitter pt_word_splitter;

pt_word_splitter *pt_word_splitter_create(const pt_word_rules *rules, pt_error *error);
void pt_word_splitter_free(pt_word_splitter *splitter);

// Returns false after filling the error, which stops the splitting.
typedef bool pt_word_handler(void *context, pt_span word, pt_error *error);

// Hands over the words in order. None is empty and together they are the text: bytes that are not
// UTF-8 make words of their own.
bool pt_split_words(const pt_word_splitter *splitter, pt_span text, pt_word_handler *on_word,
                    void *context, pt_error *error);
