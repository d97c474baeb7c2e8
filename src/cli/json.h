// Results as JSON.
#pragma once

#include <jansson.h>

#include "device/cpu_set.h"

// Prints `value` on standard output and releases it. NULL, as from a failed json_pack, is an error.
bool cli_print_json(json_t *value, pt_error *error);

// A list of numbers.
json_t *cli_json_cpus(const pt_cpu_set *cpus);
