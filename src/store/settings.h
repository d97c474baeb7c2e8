// The user's settings: whole numbers by name, in the database in `folder`.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Leaves *value as it was if nothing is stored. A stored value outside 0 to `most` is an error.
bool pt_setting_load(const char *folder, const char *name, size_t most, size_t *value,
                     pt_error *error);

bool pt_setting_save(const char *folder, const char *name, size_t value, pt_error *error);
