// The models that the user keeps: the GGUF files in the models folder, each called by its file's
// name without ".gguf".
#pragma once

#include "base/file.h"
#include "base/json.h"

typedef struct pt_library_entry {
    char name[NAME_MAX + 1];
    pt_path path;
} pt_library_entry;

// Letter case does not matter, and a name may lack its quantization. NULL finds the default model.
// It never gives a file outside the library. An unknown name, or an empty library, fails with
// PT_CAUSE_NOT_FOUND and the names that there are.
bool pt_library_find(pt_library_entry *entry, const char *name, pt_error *error);

// Objects with "name", "path", "size", "modified" (Unix time), "default", "stand_in",
// "architecture" and "quantization", sorted by name. A file that is no model is left out.
json_t *pt_library_list(pt_error *error);

// The files that are left out, as objects with "name", "size" and "problem".
json_t *pt_library_list_unusable(pt_error *error);

// NULL keeps the model that is the default now.
bool pt_library_set_default(const char *name, pt_error *error);

// The one file that `name` can mean, usable or not. Several fail with PT_CAUSE_REQUEST.
bool pt_library_find_file(pt_library_entry *entry, const char *name, pt_error *error);

// Whether a file, anywhere, is a whole GGUF file of a language model.
bool pt_library_check_file(const char *path, pt_error *error);
