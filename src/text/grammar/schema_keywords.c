// Which keywords are known, and where a schema is in its document.
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "text/grammar/characters.h"
#include "text/grammar/schema_parts.h"

enum { MAX_WORK = 10000000, MAX_PLACE_DEPTH = 64 };

static bool find_place(const json_t *from, const json_t *wanted, size_t depth, pt_buffer *place) {
    if (from == wanted)
        return true;
    size_t size = place->size;
    void *member = json_object_iter((json_t *)from);
    for (size_t i = 0; depth < MAX_PLACE_DEPTH && (member || i < json_array_size(from)); i++) {
        if (member)
            pt_buffer_print(place, "/%.60s", json_object_iter_key(member));
        else
            pt_buffer_print(place, "/%zu", i);
        const json_t *inner = member ? json_object_iter_value(member) : json_array_get(from, i);
        if (find_place(inner, wanted, depth + 1, place))
            return true;
        pt_buffer_cut(place, size);
        member = json_object_iter_next((json_t *)from, member);
    }
    return false;
}

void pt_schema_refuse(pt_schema_reader *reader, const json_t *schema, const char *format, ...) {
    if (reader->failed)
        return;
    char fault[sizeof reader->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    pt_buffer place = {0};
    find_place(reader->document, schema, 0, &place);
    reader->failed = !PT_REFUSE(reader->error, PT_CAUSE_REQUEST, "the schema%s%.400s: %s",
                                place.size ? " at #" : "", pt_buffer_span(&place).data, fault);
    pt_buffer_free(&place);
}

bool pt_schema_spend(pt_schema_reader *reader, size_t work) {
    reader->work += work;
    if (reader->work > MAX_WORK)
        pt_schema_refuse(reader, reader->document, "it is too complex; the limit is %d steps",
                         MAX_WORK);
    return !reader->failed;
}

static unsigned type_named(const json_t *name) {
    static const char *const names[] = {"null",   "boolean", "integer", "number",
                                        "string", "array",   "object"};
    for (unsigned i = 0; i < PT_COUNT(names); i++)
        if (pt_span_is(pt_json_span(name), names[i]))
            return 1U << i == PT_JSON_FRACTION ? PT_JSON_NUMBER : 1U << i;
    return 0;
}

unsigned pt_schema_types_named(const json_t *type) {
    unsigned types = type_named(type);
    for (size_t i = 0; i < json_array_size(type); i++) {
        unsigned named = type_named(json_array_get(type, i));
        if (!named)
            return 0;
        types |= named;
    }
    return types;
}

typedef enum form {
    ANYTHING,
    TYPES,
    NUMBER,
    COUNT,
    STRING,
    STRINGS,
    ARRAY,
    OBJECT,
    SCHEMA,
    SCHEMAS,
    SCHEMA_OR_TUPLE,
    // These two ask for what no grammar can enforce, but for the value that asks nothing.
    ONLY_FALSE,
    NEVER,
} form;

static const char *const form_names[] = {
    [TYPES] = "a JSON type's name or a list of them",
    [NUMBER] = "a number",
    [COUNT] = "a whole number, 0 or more",
    [STRING] = "a string",
    [STRINGS] = "a list of strings",
    [ARRAY] = "a list",
    [OBJECT] = "an object",
    [SCHEMA] = "a schema",
    [SCHEMAS] = "a list of one or more schemas",
    [SCHEMA_OR_TUPLE] = "a schema or a list of them",
};

// Any other keyword is an annotation.
static const struct keyword {
    const char *name;
    form form;
    unsigned types;
} keywords[] = {
    {"type", TYPES, PT_JSON_ANY},
    {"const", ANYTHING, PT_JSON_ANY},
    {"enum", ARRAY, PT_JSON_ANY},
    {"$ref", STRING, 0},
    {"allOf", SCHEMAS, 0},
    {"anyOf", SCHEMAS, 0},
    {"oneOf", SCHEMAS, 0},
    {"properties", OBJECT, PT_JSON_OBJECT},
    {"required", STRINGS, PT_JSON_OBJECT},
    {"additionalProperties", SCHEMA, PT_JSON_OBJECT},
    {"propertyNames", SCHEMA, PT_JSON_OBJECT},
    {"minProperties", COUNT, PT_JSON_OBJECT},
    {"maxProperties", COUNT, PT_JSON_OBJECT},
    {"discriminator", ANYTHING, PT_JSON_OBJECT},
    {"items", SCHEMA_OR_TUPLE, PT_JSON_ARRAY},
    {"additionalItems", SCHEMA, PT_JSON_ARRAY},
    {"prefixItems", ARRAY, PT_JSON_ARRAY},
    {"minItems", COUNT, PT_JSON_ARRAY},
    {"maxItems", COUNT, PT_JSON_ARRAY},
    {"minLength", COUNT, PT_JSON_STRING},
    {"maxLength", COUNT, PT_JSON_STRING},
    {"pattern", STRING, PT_JSON_STRING},
    {"format", STRING, PT_JSON_STRING},
    {"minimum", NUMBER, PT_JSON_NUMBER},
    {"maximum", NUMBER, PT_JSON_NUMBER},
    {"exclusiveMinimum", NUMBER, PT_JSON_NUMBER},
    {"exclusiveMaximum", NUMBER, PT_JSON_NUMBER},
    {"multipleOf", NUMBER, PT_JSON_NUMBER},
    {"uniqueItems", ONLY_FALSE, 0},
    {"not", NEVER, 0},
    {"if", NEVER, 0},
    {"contains", NEVER, 0},
    {"patternProperties", NEVER, 0},
    {"dependencies", NEVER, 0},
    {"dependentRequired", NEVER, 0},
    {"dependentSchemas", NEVER, 0},
    {"unevaluatedItems", NEVER, 0},
    {"unevaluatedProperties", NEVER, 0},
    {"$dynamicRef", NEVER, 0},
    {"$recursiveRef", NEVER, 0},
};

static bool has_form(const json_t *value, form wanted) {
    double number = json_number_value(value);
    switch (wanted) {
    case TYPES:
        return pt_schema_types_named(value) != 0;
    case NUMBER:
        return json_is_number(value);
    case COUNT:
        return json_is_number(value) && number >= 0 && number == floor(number);
    case STRING:
        return json_is_string(value);
    case STRINGS:
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!json_is_string(json_array_get(value, i)))
                return false;
        return json_is_array(value);
    case ARRAY:
        return json_is_array(value);
    case OBJECT:
        return json_is_object(value);
    case SCHEMA:
        return json_is_object(value) || json_is_boolean(value);
    case SCHEMAS:
        return json_array_size(value) > 0;
    case SCHEMA_OR_TUPLE:
        return has_form(value, SCHEMA) || json_is_array(value);
    case ONLY_FALSE:
        return json_is_false(value);
    default:
        return wanted == ANYTHING;
    }
}

static const struct keyword *keyword_named(const char *name) {
    for (size_t i = 0; i < PT_COUNT(keywords); i++)
        if (strcmp(name, keywords[i].name) == 0)
            return &keywords[i];
    return NULL;
}

bool pt_schema_check_keywords(pt_schema_reader *reader, const json_t *schema, unsigned *types) {
    *types = 0;
    if (!has_form(schema, SCHEMA))
        pt_schema_refuse(reader, schema, "a schema must be an object, true or false");
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)schema, name, value) {
        const struct keyword *keyword = keyword_named(name);
        if (!pt_schema_spend(reader, 1 + json_array_size(value) / 16) || !keyword)
            continue;
        *types |= keyword->types;
        if (has_form(value, keyword->form))
            continue;
        if (keyword->form >= ONLY_FALSE)
            pt_schema_refuse(reader, schema, "\"%s\" cannot be enforced", name);
        else
            pt_schema_refuse(reader, schema, "\"%s\" must be %s", name, form_names[keyword->form]);
    }
    const char *id = pt_json_text_at(schema, "$id");
    if (id && id[0] != '#' && schema != reader->document)
        reader->rebased = schema;
    reader->has_reference |= json_object_get(schema, "$ref") != NULL;
    if (reader->rebased && reader->has_reference)
        pt_schema_refuse(reader, reader->rebased, "an inner \"$id\" cannot be used with \"$ref\"");
    return pt_schema_spend(reader, 1);
}

static char take_pointer_byte(pt_span *rest) {
    if (pt_take_text(rest, "~0"))
        return '~';
    if (pt_take_text(rest, "~1"))
        return '/';
    pt_span after = *rest;
    uint32_t byte = pt_take_text(&after, "%") ? pt_take_hex(&after, 2) : PT_NO_CHARACTER;
    if (byte != PT_NO_CHARACTER) {
        *rest = after;
        return (char)byte;
    }
    rest->size--;
    return *rest->data++;
}

static const json_t *take_step(pt_span *rest, const json_t *from) {
    pt_buffer step = {0};
    while (rest->size && !pt_starts_with_any(*rest, "/"))
        pt_buffer_add(&step, (pt_span){&(char){take_pointer_byte(rest)}, 1});
    pt_span name = pt_buffer_span(&step);
    bool is_index =
        json_is_array(from) && name.size && strspn(name.data, "0123456789") == name.size;
    const json_t *to = is_index ? json_array_get(from, strtoul(name.data, NULL, 10))
                                : json_object_getn(from, name.data, name.size);
    pt_buffer_free(&step);
    return to;
}

const json_t *pt_schema_follow_reference(pt_schema_reader *reader, const json_t *schema) {
    pt_span reference = pt_json_span_at(schema, "$ref");
    pt_span rest = reference;
    const json_t *target = pt_take_text(&rest, "#") ? reader->document : NULL;
    while (target && rest.size)
        target = pt_take_text(&rest, "/") ? take_step(&rest, target) : NULL;
    if (!target)
        pt_schema_refuse(reader, schema,
                         "\"$ref\" is \"%.*s\", which is no place in this schema such as "
                         "\"#/$defs/Name\"",
                         PT_SPAN_ARGUMENTS(reference));
    return pt_schema_spend(reader, reference.size / 16) ? target : NULL;
}
