#include "base/json.h"

#include <math.h>

#include "base/file.h"

json_t *pt_json_text(const char *bytes) {
    if (!bytes || !*bytes)
        return json_null();
    json_t *text = json_string(bytes);
    if (text)
        return text;
    pt_path ascii = {""};
    for (size_t i = 0; bytes[i] && i + 1 < sizeof ascii.text; i++)
        ascii.text[i] = (char)((unsigned char)bytes[i] < 0x80 ? bytes[i] : '?');
    return json_string(ascii.text);
}

json_t *pt_json_reals(const double *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_real(values[i]));
    return list;
}

json_t *pt_json_member(const json_t *object, const char *key) {
    json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

pt_span pt_json_span(const json_t *value) {
    return json_is_string(value) ? (pt_span){json_string_value(value), json_string_length(value)}
                                 : pt_span_of("");
}

pt_span pt_json_span_at(const json_t *object, const char *key) {
    return pt_json_span(json_object_get(object, key));
}

bool pt_json_index(const json_t *value, size_t limit, size_t *index) {
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number >= (double)limit || number != floor(number))
        return false;
    *index = (size_t)number;
    return true;
}

static int add_bytes(const char *bytes, size_t size, void *text) {
    pt_buffer_add(text, (pt_span){bytes, size});
    return 0;
}

void pt_json_write(pt_buffer *text, const json_t *value, size_t flags) {
    if (json_dump_callback(value, add_bytes, text, flags) != 0)
        text->failed = true;
}

json_t *pt_json_group(json_t *object, json_t *key) {
    const char *name = json_string_value(key);
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    json_t *group = json_object_get(object, name);
    json_decref(key);
    return group;
}

json_t *pt_json_made(json_t *value, pt_error *error) {
    if (!value)
        pt_error_set(error, "out of memory");
    return value;
}
