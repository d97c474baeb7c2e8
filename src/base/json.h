// What Jansson lacks for building and reading our documents.
#pragma once

#include <jansson.h>

#include "base/error.h"

// A path need not be UTF-8, but JSON must: one that is not has '?' for its bytes beyond ASCII.
// NULL and the empty text give JSON's null.
json_t *pt_json_text(const char *bytes);

// Null for NAN, which stands for a number that is unknown.
static inline json_t *pt_json_real(double value) {
    json_t *real = json_real(value);
    return real ? real : json_null();
}

json_t *pt_json_reals(const double *values, size_t count);

// An object's member; NULL, or 0, when there is none of that type.
static inline const char *pt_json_text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline double pt_json_number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}
