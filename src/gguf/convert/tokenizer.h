// The vocabulary of a Hugging Face folder.
#pragma once

#include "gguf/convert/folder.h"
#include "gguf/model_plan.h"

typedef struct pt_folder_tokenizer {
    pt_vocabulary_plan vocabulary; // Points into the rest.
    json_t *definition;            // tokenizer.json
    json_t *settings;              // tokenizer_config.json, or NULL.
    bool is_gemma4;
    char *template_files[PT_TEMPLATE_USES];
} pt_folder_tokenizer;

// Pads the vocabulary to `size` tokens. Free the tokenizer even after a failure.
bool pt_folder_tokenizer_read(pt_folder_tokenizer *tokenizer, const char *folder,
                              const json_t *config, size_t size, pt_error *error);
void pt_folder_tokenizer_free(pt_folder_tokenizer *tokenizer);
