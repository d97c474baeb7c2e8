#pragma once

#include "gguf/convert/tokenizer.h"

// Fills the vocabulary's tokens and types, and its merges or scores.
bool pt_read_tokens(pt_folder_tokenizer *tokenizer, size_t size, pt_error *error);
