// The text and JSON files of a Hugging Face folder.
#pragma once

#include "base/file.h"
#include "base/json.h"

bool pt_folder_has(const char *folder, const char *name);

// The text without a byte-order mark, and with LF for every line end. The caller frees it.
char *pt_folder_read_text(const char *folder, const char *name, size_t *size, pt_error *error);

// Both give an object, in which every number is a real.
json_t *pt_folder_read_json(const char *folder, const char *name, pt_error *error);
json_t *pt_json_parse_object(pt_span text, const char *name, pt_error *error);
