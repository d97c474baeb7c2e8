// The user's settings: whole numbers and texts by name, in the database in `folder`.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Leaves *value as it was if nothing is stored. A stored value outside 0 to `most` is an error.
bool pt_setting_load(const char *folder, const char *name, size_t most, size_t *value,
                     pt_error *error);

bool pt_setting_save(const char *folder, const char *name, size_t value, pt_error *error);

typedef struct pt_setting_text {
    char text[1024];
} pt_setting_text;

// Empty if nothing is stored.
bool pt_setting_load_text(const char *folder, const char *name, pt_setting_text *value,
                          pt_error *error);
bool pt_setting_save_text(const char *folder, const char *name, const char *value, pt_error *error);
