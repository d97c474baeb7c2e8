#include "text/grammar/schema_parts.h"

#include <math.h>
#include <stdio.h>

enum { MAX_DEPTH = 64 };

static void add_part(pt_schema_reader *reader, pt_parts *parts, pt_part part) {
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i].schema == part.schema && parts->items[i].choice == part.choice)
            return;
    if (parts->count < PT_MAX_PARTS)
        parts->items[parts->count++] = part;
    else
        pt_schema_refuse(reader, part.schema, "more than %d schemas apply to one value",
                         PT_MAX_PARTS);
}

static void add(pt_schema_reader *reader, pt_parts *parts, const json_t *schema, size_t depth) {
    static const char *const choices[] = {"anyOf", "oneOf"};
    unsigned types;
    if (depth > MAX_DEPTH)
        pt_schema_refuse(reader, schema,
                         "\"$ref\" and \"allOf\" form a cycle, or a chain of over %d", MAX_DEPTH);
    if (!schema || !pt_schema_check_keywords(reader, schema, &types))
        return;
    parts->impossible |= json_is_false(schema);
    if (json_object_get(schema, "$ref"))
        add(reader, parts, pt_schema_follow_reference(reader, schema), depth + 1);
    const json_t *all = json_object_get(schema, "allOf");
    for (size_t i = 0; i < json_array_size(all); i++)
        add(reader, parts, json_array_get(all, i), depth + 1);
    if (types)
        add_part(reader, parts, (pt_part){schema, NULL});
    for (size_t i = 0; i < PT_COUNT(choices); i++)
        if (json_object_get(schema, choices[i]))
            add_part(reader, parts, (pt_part){schema, choices[i]});
}

void pt_parts_add(pt_schema_reader *reader, pt_parts *parts, const json_t *schema) {
    add(reader, parts, schema, 0);
    parts->impossible |= reader->failed;
}

const json_t *pt_parts_take_choice(pt_parts *parts, pt_part *choice) {
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i].choice) {
            *choice = parts->items[i];
            memmove(&parts->items[i], &parts->items[i + 1], (--parts->count - i) * sizeof *choice);
            return json_object_get(choice->schema, choice->choice);
        }
    return NULL;
}

const json_t *pt_parts_find(const pt_parts *parts, const char *keyword) {
    for (size_t i = 0; i < parts->count; i++)
        if (pt_part_keyword(parts, i, keyword))
            return parts->items[i].schema;
    return NULL;
}

unsigned pt_parts_allowed_types(const pt_parts *parts) {
    unsigned types = PT_JSON_ANY;
    for (size_t i = 0; i < parts->count; i++)
        if (pt_part_keyword(parts, i, "type"))
            types &= pt_schema_types_named(pt_part_keyword(parts, i, "type"));
    return types;
}

unsigned pt_parts_written_types(pt_schema_reader *reader, const pt_parts *parts) {
    unsigned mentioned = 0;
    for (size_t i = 0; i < parts->count; i++) {
        unsigned types;
        pt_schema_check_keywords(reader, parts->items[i].schema, &types);
        mentioned |= types;
    }
    return pt_parts_allowed_types(parts) & (mentioned ? mentioned : PT_JSON_ANY);
}

// `inward` is 1 for a low bound and -1 for a high one.
static void tighten(pt_bound *bound, const json_t *limit, bool excluded, int inward) {
    long double value = pt_json_exact(limit);
    if (limit && (value * inward > bound->value * inward || (value == bound->value && excluded)))
        *bound = (pt_bound){value, excluded};
}

pt_interval pt_parts_interval(const pt_parts *parts) {
    pt_interval interval = {{-INFINITY, false}, {INFINITY, false}};
    for (size_t i = 0; i < parts->count; i++) {
        tighten(&interval.low, pt_part_keyword(parts, i, "minimum"), false, 1);
        tighten(&interval.low, pt_part_keyword(parts, i, "exclusiveMinimum"), true, 1);
        tighten(&interval.high, pt_part_keyword(parts, i, "maximum"), false, -1);
        tighten(&interval.high, pt_part_keyword(parts, i, "exclusiveMaximum"), true, -1);
    }
    return interval;
}

pt_interval pt_parts_sizes(const pt_parts *parts, unsigned type) {
    const char *min = type == PT_JSON_STRING  ? "minLength"
                      : type == PT_JSON_ARRAY ? "minItems"
                                              : "minProperties";
    const char *max = type == PT_JSON_STRING  ? "maxLength"
                      : type == PT_JSON_ARRAY ? "maxItems"
                                              : "maxProperties";
    pt_interval sizes = {{0, false}, {INFINITY, false}};
    for (size_t i = 0; i < parts->count; i++) {
        tighten(&sizes.low, pt_part_keyword(parts, i, min), false, 1);
        tighten(&sizes.high, pt_part_keyword(parts, i, max), false, -1);
    }
    return sizes;
}

pt_parts pt_parts_of_property(pt_schema_reader *reader, const pt_parts *parts, const char *key) {
    pt_parts inner = {0};
    for (size_t i = 0; i < parts->count; i++) {
        const json_t *listed = json_object_get(pt_part_keyword(parts, i, "properties"), key);
        pt_parts_add(reader, &inner,
                     listed ? listed : pt_part_keyword(parts, i, "additionalProperties"));
    }
    return inner;
}

pt_parts pt_parts_of_keys(pt_schema_reader *reader, const pt_parts *parts) {
    pt_parts inner = {0};
    for (size_t i = 0; i < parts->count; i++)
        pt_parts_add(reader, &inner, pt_part_keyword(parts, i, "propertyNames"));
    return inner;
}

// Before draft 2020-12, a list in "items" was what "prefixItems" is now.
static bool has_old_tuple(const pt_parts *parts, size_t index) {
    return json_is_array(pt_part_keyword(parts, index, "items"));
}

const json_t *pt_part_first_items(const pt_parts *parts, size_t index) {
    return pt_part_keyword(parts, index, has_old_tuple(parts, index) ? "items" : "prefixItems");
}

pt_parts pt_parts_of_item(pt_schema_reader *reader, const pt_parts *parts, size_t index) {
    pt_parts inner = {0};
    for (size_t i = 0; i < parts->count; i++) {
        const json_t *listed = json_array_get(pt_part_first_items(parts, i), index);
        const char *rest = has_old_tuple(parts, i) ? "additionalItems" : "items";
        pt_parts_add(reader, &inner, listed ? listed : pt_part_keyword(parts, i, rest));
    }
    return inner;
}

json_t *pt_parts_written_keys(pt_schema_reader *reader, const pt_parts *parts) {
    json_t *keys = json_object();
    int failures = !keys;
    for (size_t i = 0; i < parts->count; i++) {
        json_t *listed = pt_part_keyword(parts, i, "properties");
        for (void *at = json_object_iter(listed); at; at = json_object_iter_next(listed, at))
            failures |= json_object_set(keys, json_object_iter_key(at), json_false());
    }
    for (size_t i = 0; i < parts->count; i++) {
        const json_t *required = pt_part_keyword(parts, i, "required");
        for (size_t j = 0; j < json_array_size(required); j++) {
            pt_span key = pt_json_span(json_array_get(required, j));
            failures |= json_object_setn(keys, key.data, key.size, json_true());
        }
        // Pydantic leaves a tag that has a default out of "required", yet cannot parse without it.
        const char *tag =
            pt_json_text_at(pt_part_keyword(parts, i, "discriminator"), "propertyName");
        if (json_object_get(keys, tag))
            failures |= json_object_set(keys, tag, json_true());
    }
    if (failures && !reader->failed)
        reader->failed = !PT_FAIL(reader->error, "out of memory for a schema's properties");
    pt_schema_spend(reader, json_object_size(keys));
    return keys;
}

bool pt_parts_write_other_keys(const pt_parts *parts) {
    return pt_parts_find(parts, "additionalProperties") || !pt_parts_find(parts, "properties");
}

json_t *pt_parts_constant(const pt_parts *parts, size_t index) {
    json_t *only = json_object_get(pt_parts_find(parts, "const"), "const");
    if (only)
        return index == 0 ? only : NULL;
    return json_array_get(json_object_get(pt_parts_find(parts, "enum"), "enum"), index);
}
