#include "chat/openai/field.h"

#include <math.h>
#include <stdarg.h>

PT_PRINTF(3) static pt_field child(const pt_field *parent, json_t *value, const char *format, ...) {
    pt_field field = *parent;
    field.value = json_is_null(value) ? NULL : value;
    size_t used = strlen(field.path);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(field.path + used, sizeof field.path - used, format, arguments);
    va_end(arguments);
    return field;
}

pt_field pt_field_member(const pt_field *object, const char *key) {
    return child(object, json_object_get(object->value, key), "%s%s", *object->path ? "." : "",
                 key);
}

pt_field pt_field_item(const pt_field *list, size_t index) {
    return child(list, json_array_get(list->value, index), "[%zu]", index);
}

bool pt_field_refuse(const pt_field *field, const char *format, ...) {
    char rule[sizeof field->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rule, sizeof rule, format, arguments);
    va_end(arguments);
    memcpy(field->asked->param, field->path, sizeof field->path);
    return PT_REFUSE(field->error, PT_CAUSE_REQUEST, "'%s' %s", field->path, rule);
}

bool pt_field_expect(const pt_field *field, json_type type) {
    static const char *const names[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list", [JSON_STRING] = "a string"};
    if (!field->value)
        return pt_field_refuse(field, "is required");
    return json_typeof(field->value) == type || pt_field_refuse(field, "must be %s", names[type]);
}

bool pt_field_flag(const pt_field *field, bool *flag) {
    *flag = json_is_true(field->value);
    return json_is_boolean(field->value) || pt_field_refuse(field, "must be true or false");
}

static bool is_within(const json_t *value, double least, double most) {
    double number = json_number_value(value);
    return json_is_number(value) && number >= least && number <= most;
}

bool pt_field_real(const pt_field *field, double least, double most, float *real) {
    if (!is_within(field->value, least, most))
        return pt_field_refuse(field, "must be a number from %g to %g", least, most);
    *real = (float)json_number_value(field->value);
    return true;
}

bool pt_field_count(const pt_field *field, int least, int most, size_t *count) {
    double number = json_number_value(field->value);
    if (!is_within(field->value, least, most) || number != floor(number))
        return pt_field_refuse(field, "must be a whole number from %d to %d", least, most);
    *count = number < 0 ? SIZE_MAX : (size_t)number;
    return true;
}

bool pt_field_name(const pt_field *field, const char **name) {
    pt_span text = pt_json_span(field->value);
    *name = text.data;
    return pt_field_expect(field, JSON_STRING) &&
           ((text.size > 0 && strlen(text.data) == text.size) ||
            pt_field_refuse(field, "must not be empty or hold a NUL"));
}

bool pt_field_word(const pt_field *field, const char *words, size_t *place) {
    const char *given;
    if (!pt_field_name(field, &given))
        return false;
    const char *word = words;
    for (size_t i = 0; *word; i++) {
        size_t size = strcspn(word, ",");
        if (pt_span_is((pt_span){word, size}, given)) {
            if (place)
                *place = i;
            return true;
        }
        word += size + strspn(word + size, ", ");
    }
    return pt_field_refuse(field, "is '%.40s', which is not supported; use one of: %s", given,
                           words);
}

bool pt_field_made(const pt_field *field, const json_t *made) {
    return made || PT_FAIL(field->error, "out of memory while reading '%s'", field->path);
}
