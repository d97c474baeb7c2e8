// An array of strings from a GGUF file, in which a string's position can be looked up.
#pragma once

#include "gguf/reader.h"

enum { PT_NOT_FOUND = -1 };

typedef struct pt_string_list {
    pt_span *items;
    size_t count;
    uint32_t *slots; // A hash table: 0, or some bits of an item's hash above its position plus 1.
    size_t slot_count;
} pt_string_list;

// Free the list whether or not this succeeds.
bool pt_string_list_load(pt_string_list *list, const pt_gguf *file, const char *key,
                         pt_error *error);
void pt_string_list_free(pt_string_list *list);

// Its memory, with the strings, which stay in the file's pages.
size_t pt_string_list_bytes(const pt_string_list *list);

// The first position that holds `text`, or PT_NOT_FOUND.
int32_t pt_string_list_find(const pt_string_list *list, pt_span text);
