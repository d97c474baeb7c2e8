// Results as JSON.
#pragma once

#include <jansson.h>

#include "base/error.h"

// Prints `value` on standard output and releases it. NULL, as from a failed json_pack, is an error.
bool cli_print_json(json_t *value, pt_error *error);
