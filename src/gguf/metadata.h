// The keys of a GGUF file. Only reader.c and metadata.c use this; the getters are in reader.h.
#pragma once

#include "gguf/cursor.h"
#include "gguf/format.h"
#include "gguf/reader.h"

typedef struct pt_key {
    pt_span name;
    pt_value_type type; // Of the value, or of each item of an array.
    bool is_array;
    size_t count;
    pt_cursor values;
} pt_key;

typedef struct pt_metadata {
    pt_key *keys; // Sorted by name. The holder frees them.
    size_t count;
} pt_metadata;

bool pt_metadata_read(pt_metadata *metadata, pt_cursor *cursor, size_t count, pt_error *error);

const pt_metadata *pt_gguf_metadata(const pt_gguf *file);
