// Text to tokens and back, with the vocabulary of a GGUF file.
#pragma once

#include "gguf/reader.h"
#include "text/tokens.h"

typedef struct pt_tokenizer pt_tokenizer;

// `file` must outlive the tokenizer.
pt_tokenizer *pt_tokenizer_open(const pt_gguf *file, pt_error *error);

// Another program's tokenizer. It reads no control token in a text, but it may read added ones.
typedef struct pt_lent_encoder {
    bool (*encode)(void *context, pt_span text, bool add_special, pt_tokens *tokens,
                   pt_error *error);
    void *context;
} pt_lent_encoder;

// Opens any vocabulary: where its rules are not supported, `lent` encodes what lies between special
// tokens.
pt_tokenizer *pt_tokenizer_open_any(const pt_gguf *file, pt_lent_encoder lent, pt_error *error);
void pt_tokenizer_close(pt_tokenizer *tokenizer);

size_t pt_tokenizer_size(const pt_tokenizer *tokenizer);

// The memory that it holds.
size_t pt_tokenizer_bytes(const pt_tokenizer *tokenizer);

// Takes any bytes, up to PT_MAX_TEXT_BYTES. One that the vocabulary cannot write is an error.
bool pt_tokenizer_encode(const pt_tokenizer *tokenizer, pt_span text, pt_encode_options options,
                         pt_tokens *tokens, pt_error *error);

// The bytes that a token adds to a text, which may be part of a character. Empty for a control
// token. They last as long as the tokenizer.
pt_span pt_tokenizer_piece(const pt_tokenizer *tokenizer, pt_token token);

// The same, but a control token shows its name.
pt_span pt_tokenizer_label(const pt_tokenizer *tokenizer, pt_token token);

bool pt_tokenizer_is_control(const pt_tokenizer *tokenizer, pt_token token);

// Whether the token ends a text or a turn.
bool pt_tokenizer_is_end(const pt_tokenizer *tokenizer, pt_token token);
