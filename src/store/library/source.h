// What a user types or pastes to say where a model is.
#pragma once

#include "base/file.h"
#include "store/library/catalog.h"

// Texts that are not given are empty.
typedef struct pt_source {
    const pt_catalog_model *listed; // Or NULL.
    pt_path url;                    // Of a file that is not on the hub.
    char repository[200];           // Otherwise "owner/name".
    char revision[200];
    pt_path path; // A GGUF file in the repository or the URL, or a folder in the repository.
    char quantization[32];
} pt_source;

// A link to Hugging Face, or one that starts with `endpoint`, names a repository.
bool pt_source_parse(pt_source *source, const char *text, const char *endpoint, pt_error *error);
