// The text and JSON files of a Hugging Face folder.
#pragma once

#include <jansson.h>

#include "base/file.h"
#include "base/span.h"

bool pt_folder_has(const char *folder, const char *name);

// The text without a byte-order mark, and with LF for every line end. The caller frees it.
char *pt_folder_read_text(const char *folder, const char *name, size_t *size, pt_error *error);

// Both give an object, in which every number is a real.
json_t *pt_folder_read_json(const char *folder, const char *name, pt_error *error);
json_t *pt_json_parse_object(pt_span text, const char *name, pt_error *error);

// NULL for a member that is absent or null, or when `object` is not one.
json_t *pt_json_member(const json_t *object, const char *key);

// Empty for anything but a string.
pt_span pt_json_span(const json_t *value);
pt_span pt_json_span_at(const json_t *object, const char *key);

// Whether `value` is a whole number from 0 to `limit` - 1.
bool pt_json_index(const json_t *value, size_t limit, size_t *index);
