// What is certain about a value or a pair of schemas, for "enum" and "oneOf". In doubt, false.
#include <math.h>

#include "text/grammar/characters.h"
#include "text/grammar/schema_parts.h"

enum { MAX_PROPERTY_DEPTH = 3, MAX_DEPTH = 24 };

// Unlike json_equal, it holds 1 equal to 1.0.
static bool equal(pt_schema_reader *reader, const json_t *a, const json_t *b) {
    if (json_is_number(a) && json_is_number(b))
        return pt_json_exact(a) == pt_json_exact(b);
    if (!b || json_typeof(a) != json_typeof(b) || json_array_size(a) != json_array_size(b) ||
        json_object_size(a) != json_object_size(b) ||
        !pt_schema_spend(reader,
                         json_array_size(a) + json_object_size(a) + json_string_length(a) / 256))
        return false;
    for (size_t i = 0; i < json_array_size(a); i++)
        if (!equal(reader, json_array_get(a, i), json_array_get(b, i)))
            return false;
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)a, key, member) {
        if (!equal(reader, member, json_object_get(b, key)))
            return false;
    }
    return !json_is_string(a) || json_equal(a, b);
}

static bool lists(pt_schema_reader *reader, const json_t *values, const json_t *value) {
    pt_schema_spend(reader, json_array_size(values) / 16);
    for (size_t i = 0; i < json_array_size(values); i++)
        if (equal(reader, json_array_get(values, i), value))
            return true;
    return false;
}

unsigned pt_json_type_of(const json_t *value) {
    if (json_is_number(value))
        return fmod(json_number_value(value), 1) == 0 ? PT_JSON_INTEGER : PT_JSON_FRACTION;
    return json_is_string(value)    ? PT_JSON_STRING
           : json_is_array(value)   ? PT_JSON_ARRAY
           : json_is_object(value)  ? PT_JSON_OBJECT
           : json_is_boolean(value) ? PT_JSON_BOOLEAN
                                    : PT_JSON_NULL;
}

static bool is_below(pt_bound high, pt_bound low) {
    return high.value < low.value || (high.value == low.value && (high.excluded || low.excluded));
}

static bool do_not_meet(pt_interval a, pt_interval b) {
    return is_below(a.high, b.low) || is_below(b.high, a.low);
}

// The bounds on a number, or on the size of anything else.
static pt_interval bounds_on(const pt_parts *parts, unsigned type) {
    return type & PT_JSON_NUMBER ? pt_parts_interval(parts) : pt_parts_sizes(parts, type);
}

static long double measure(const json_t *value) {
    size_t size = json_array_size(value) + json_object_size(value);
    for (pt_span rest = pt_json_span(value); pt_take_character(&rest) != PT_NO_CHARACTER;)
        size++;
    return json_is_number(value) ? pt_json_exact(value) : size;
}

bool pt_parts_reject(pt_schema_reader *reader, const pt_parts *parts, const json_t *value,
                     bool is_own) {
    unsigned type = pt_json_type_of(value);
    pt_bound point = {measure(value), false};
    if (!pt_schema_spend(reader, parts->count + json_string_length(value) / 16) ||
        !(pt_parts_allowed_types(parts) & type) ||
        (type > PT_JSON_BOOLEAN &&
         do_not_meet(bounds_on(parts, type), (pt_interval){point, point})))
        return true;
    const json_t *origin =
        is_own && !pt_parts_find(parts, "const") ? pt_parts_find(parts, "enum") : NULL;
    for (size_t i = 0; i < parts->count; i++) {
        if (parts->items[i].schema == origin)
            continue;
        const json_t *only = pt_part_keyword(parts, i, "const");
        const json_t *values = pt_part_keyword(parts, i, "enum");
        if ((only && !equal(reader, only, value)) || (values && !lists(reader, values, value)))
            return true;
    }
    return false;
}

// Whether `judge` rejects each of the constants that `source` allows.
static bool rejects_constants(pt_schema_reader *reader, const pt_parts *judge,
                              const pt_parts *source) {
    const json_t *value;
    for (size_t i = 0; (value = pt_parts_constant(source, i)); i++)
        if (!pt_parts_reject(reader, judge, value, false) &&
            !pt_parts_reject(reader, source, value, true))
            return false;
    return true;
}

typedef struct depths {
    size_t properties;
    size_t all;
} depths;

static bool are_apart(pt_schema_reader *reader, const pt_parts *written, const pt_parts *other,
                      depths depth);

static bool key_parts_them(pt_schema_reader *reader, const pt_parts *written, const pt_parts *other,
                           const char *key, depths depth) {
    pt_parts ours = pt_parts_of_property(reader, written, key);
    pt_parts theirs = pt_parts_of_property(reader, other, key);
    return are_apart(reader, &ours, &theirs, (depths){depth.properties + 1, depth.all + 1});
}

// They are if a key that must be there is never written, or only with a value that `other` rejects.
static bool objects_are_apart(pt_schema_reader *reader, const pt_parts *written,
                              const pt_parts *other, depths depth) {
    json_t *keys = pt_parts_written_keys(reader, written);
    bool apart = false;
    const char *key;
    json_t *always;
    json_object_foreach(keys, key, always) {
        apart =
            apart || (json_is_true(always) && key_parts_them(reader, written, other, key, depth));
    }
    for (size_t i = 0; i < other->count; i++) {
        const json_t *required = pt_part_keyword(other, i, "required");
        for (size_t j = 0; !apart && j < json_array_size(required); j++) {
            key = json_string_value(json_array_get(required, j));
            always = json_object_get(keys, key);
            apart = (!always && !pt_parts_write_other_keys(written)) ||
                    (!json_is_true(always) && key_parts_them(reader, written, other, key, depth));
        }
    }
    json_decref(keys);
    return apart;
}

static bool plain_are_apart(pt_schema_reader *reader, const pt_parts *written,
                            const pt_parts *other, depths depth) {
    if (pt_parts_have_constants(written))
        return rejects_constants(reader, other, written);
    if (pt_parts_have_constants(other))
        return rejects_constants(reader, written, other);
    unsigned shared = pt_parts_written_types(reader, written) & pt_parts_allowed_types(other);
    for (unsigned type = PT_JSON_INTEGER; type <= PT_JSON_OBJECT; type *= 2)
        if (shared & type && do_not_meet(bounds_on(written, type), bounds_on(other, type)))
            shared &= ~type;
    return !shared || (shared == PT_JSON_OBJECT && depth.properties < MAX_PROPERTY_DEPTH &&
                       objects_are_apart(reader, written, other, depth));
}

static bool are_apart(pt_schema_reader *reader, const pt_parts *written, const pt_parts *other,
                      depths depth) {
    if (written->impossible || other->impossible || !pt_schema_spend(reader, 1))
        return true;
    pt_part choice;
    pt_parts rest = *written;
    const json_t *branches = pt_parts_take_choice(&rest, &choice);
    bool is_ours = branches != NULL;
    if (!is_ours) {
        rest = *other;
        branches = pt_parts_take_choice(&rest, &choice);
    }
    if (!branches)
        return plain_are_apart(reader, written, other, depth);
    bool apart = ++depth.all < MAX_DEPTH;
    for (size_t i = 0; apart && i < json_array_size(branches); i++) {
        pt_parts branch = rest;
        pt_parts_add(reader, &branch, json_array_get(branches, i));
        apart = are_apart(reader, is_ours ? &branch : written, is_ours ? other : &branch, depth);
    }
    return apart;
}

bool pt_parts_are_apart(pt_schema_reader *reader, const pt_parts *written, const pt_parts *other) {
    return are_apart(reader, written, other, (depths){0, 0});
}
