// What Jansson lacks for building and reading our documents.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"

// A path need not be UTF-8, but JSON must: one that is not has '?' for its bytes beyond ASCII.
// NULL and the empty text give JSON's null.
json_t *pt_json_text(const char *bytes);

// Null for NAN, which stands for a number that is unknown.
static inline json_t *pt_json_real(double value) {
    json_t *real = json_real(value);
    return real ? real : json_null();
}

static inline json_t *pt_json_count(uint64_t count, bool known) {
    return known ? json_integer((json_int_t)count) : json_null();
}

json_t *pt_json_reals(const double *values, size_t count);

// An object's member; NULL, or 0, when there is none of that type.
static inline const char *pt_json_text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline double pt_json_number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

// NULL for a member that is absent or null, or when `object` is not one.
json_t *pt_json_member(const json_t *object, const char *key);

// Empty for anything but a string. A NUL follows the span.
pt_span pt_json_span(const json_t *value);
pt_span pt_json_span_at(const json_t *object, const char *key);

// Whether `value` is a whole number from 0 to `limit` - 1.
bool pt_json_index(const json_t *value, size_t limit, size_t *index);

// Adds `value` as Jansson writes it under `flags`. NULL, as from a failed json_pack, fails the
// buffer.
void pt_json_write(pt_buffer *text, const json_t *value, size_t flags);

// The member of `object` called `key`, which starts as an empty object. It takes over the key.
json_t *pt_json_group(json_t *object, json_t *key);

// Passes on what Jansson made, which is NULL when memory ran out.
json_t *pt_json_made(json_t *value, pt_error *error);
