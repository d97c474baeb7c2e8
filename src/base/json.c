#include "base/json.h"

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
