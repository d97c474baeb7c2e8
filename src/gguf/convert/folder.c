#include "gguf/convert/folder.h"

#include <errno.h>
#include <stdlib.h>

enum { MAX_TEXT_BYTES = 64 << 20 };

// A file that is there but cannot be used, such as a broken link, counts: reading it says why.
bool pt_folder_has(const char *folder, const char *name) {
    pt_path path;
    pt_error ignored;
    struct stat status;
    return !pt_path_format(&path, &ignored, "%s/%s", folder, name) ||
           lstat(path.text, &status) == 0 || errno != ENOENT;
}

char *pt_folder_read_text(const char *folder, const char *name, size_t *size, pt_error *error) {
    pt_path path;
    if (!pt_path_format(&path, error, "%s/%s", folder, name))
        return NULL;
    char *text = pt_read_file(path.text, MAX_TEXT_BYTES, size, error);
    if (text)
        *size = pt_tidy_text(text, *size);
    return text;
}

json_t *pt_json_parse_object(pt_span text, const char *name, pt_error *error) {
    // As reals, because Transformers writes "no limit" as an integer of 31 digits.
    json_error_t problem;
    json_t *value = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, &problem);
    if (json_is_object(value))
        return value;
    if (value)
        pt_error_set(error, "%s holds a list, not a JSON object", name);
    else
        pt_error_set(error, "%s is not valid JSON: line %d: %s", name, problem.line, problem.text);
    json_decref(value);
    return NULL;
}

json_t *pt_folder_read_json(const char *folder, const char *name, pt_error *error) {
    size_t size;
    char *text = pt_folder_read_text(folder, name, &size, error);
    json_t *object = text ? pt_json_parse_object((pt_span){text, size}, name, error) : NULL;
    free(text);
    return object;
}
