// How a model of the library would run now. docs/console-api.md describes the members.
#pragma once

#include "tune/setup.h"

// The names of the library's other quantizations of a model, from what pt_library_list gives.
json_t *pt_model_siblings(const json_t *library, const char *name);

// Adds its fit, backend and tuned state to `model`, an entry of `library`; with `in_detail` also
// each size of context, its backend setting and its tunes. One that cannot run gets a "problem".
void pt_model_state_add(json_t *model, const json_t *library, const pt_overrides *overrides,
                        bool in_detail);
