// What a schema asks of one value. $ref and allOf are flattened into a list of parts that must all
// hold, and each question here is answered over the whole list, which is how schemas are merged.
#pragma once

#include "base/json.h"
#include "text/grammar/json_numbers.h"

enum {
    PT_JSON_NULL = 1,
    PT_JSON_BOOLEAN = 2,
    PT_JSON_INTEGER = 4,
    PT_JSON_FRACTION = 8,
    PT_JSON_STRING = 16,
    PT_JSON_ARRAY = 32,
    PT_JSON_OBJECT = 64,
    PT_JSON_NUMBER = PT_JSON_INTEGER | PT_JSON_FRACTION,
    PT_JSON_ANY = 127,
};

unsigned pt_json_type_of(const json_t *value);

static inline long double pt_json_exact(const json_t *number) {
    return json_is_integer(number) ? (long double)json_integer_value(number)
                                   : json_real_value(number);
}

// The first failure sticks, and after it every list of parts is impossible.
typedef struct pt_schema_reader {
    const json_t *document;
    size_t work;
    const json_t *rebased; // A schema inside the document that has an $id of its own.
    bool has_reference;
    bool failed;
    pt_error *error;
} pt_schema_reader;

// The message starts with the place of `schema` in the document.
PT_PRINTF(3)
void pt_schema_refuse(pt_schema_reader *reader, const json_t *schema, const char *format, ...);

// Counts work towards a limit. False after any failure.
bool pt_schema_spend(pt_schema_reader *reader, size_t work);

// Whether each keyword of `schema` is well formed, and either can be enforced or asks nothing.
// `types` gets those that its keywords are about.
bool pt_schema_check_keywords(pt_schema_reader *reader, const json_t *schema, unsigned *types);

// The types that the value of "type" names, or 0.
unsigned pt_schema_types_named(const json_t *type);

// NULL after refusing.
const json_t *pt_schema_follow_reference(pt_schema_reader *reader, const json_t *schema);

enum { PT_MAX_PARTS = 32 };

typedef struct pt_part {
    const json_t *schema;
    const char *choice; // "anyOf" or "oneOf", for that keyword alone; NULL for all the others.
} pt_part;

typedef struct pt_parts {
    pt_part items[PT_MAX_PARTS];
    size_t count;
    bool impossible;
} pt_parts;

// A NULL schema asks nothing.
void pt_parts_add(pt_schema_reader *reader, pt_parts *parts, const json_t *schema);

// Takes out the first part that is a choice, and returns its branches; or NULL. The questions below
// are for parts that have no choice left.
const json_t *pt_parts_take_choice(pt_parts *parts, pt_part *choice);

static inline json_t *pt_part_keyword(const pt_parts *parts, size_t index, const char *keyword) {
    return json_object_get(parts->items[index].schema, keyword);
}

// The first part's schema that has `keyword`, or NULL.
const json_t *pt_parts_find(const pt_parts *parts, const char *keyword);

unsigned pt_parts_allowed_types(const pt_parts *parts);

// With no "type", only the types that the keywords are about.
unsigned pt_parts_written_types(pt_schema_reader *reader, const pt_parts *parts);

pt_interval pt_parts_interval(const pt_parts *parts);

// The bounds on the size of a string, an array or an object.
pt_interval pt_parts_sizes(const pt_parts *parts, unsigned type);

// The schemas that one part gives to an array's first items, or NULL.
const json_t *pt_part_first_items(const pt_parts *parts, size_t index);

// What they ask of each key; of a property, an additional one if `key` is NULL; and of an item.
pt_parts pt_parts_of_keys(pt_schema_reader *reader, const pt_parts *parts);
pt_parts pt_parts_of_property(pt_schema_reader *reader, const pt_parts *parts, const char *key);
pt_parts pt_parts_of_item(pt_schema_reader *reader, const pt_parts *parts, size_t index);

// The properties that are written by name, in order, each with whether it always is. Free it.
json_t *pt_parts_written_keys(pt_schema_reader *reader, const pt_parts *parts);

// Whether others are: where "additionalProperties" says what they are, or none are listed.
bool pt_parts_write_other_keys(const pt_parts *parts);

static inline bool pt_parts_have_constants(const pt_parts *parts) {
    return pt_parts_find(parts, "const") || pt_parts_find(parts, "enum");
}

// The values of the first "const" or "enum", and then NULL.
json_t *pt_parts_constant(const pt_parts *parts, size_t index);

// Whether `value` surely breaks a keyword. It tries only types, constants, bounds and sizes.
// `is_own` says that it came from pt_parts_constant, which saves looking for it there.
bool pt_parts_reject(pt_schema_reader *reader, const pt_parts *parts, const json_t *value,
                     bool is_own);

// Whether it is certain that nothing written for `written` is valid under `other`.
bool pt_parts_are_apart(pt_schema_reader *reader, const pt_parts *written, const pt_parts *other);
