#include "gguf/convert/settings.h"

#include <float.h>

bool pt_setting_count(const json_t *object, const char *key, size_t limit, uint32_t *value,
                      pt_error *error) {
    json_t *member = pt_json_member(object, key);
    size_t count;
    if (!member)
        return *value > 0 || PT_FAIL(error, "%s is missing", key);
    if (!pt_json_index(member, limit + 1, &count) || count == 0)
        return PT_FAIL(error, "%s must be a whole number from 1 to %zu", key, limit);
    *value = (uint32_t)count;
    return true;
}

bool pt_setting_real(const json_t *object, const char *key, float *value, pt_error *error) {
    json_t *member = pt_json_member(object, key);
    if (!member)
        return *value > 0 || PT_FAIL(error, "%s is missing", key);
    double number = json_number_value(member);
    if (number < FLT_MIN || number > FLT_MAX)
        return PT_FAIL(error, "%s must be a number above 0", key);
    *value = (float)number;
    return true;
}

static bool is_unset(const json_t *object, const char *key) {
    const json_t *member = pt_json_member(object, key);
    return !member || (json_is_number(member) && json_number_value(member) == 0);
}

bool pt_setting_optional_count(const json_t *object, const char *key, size_t limit, uint32_t *value,
                               pt_error *error) {
    return is_unset(object, key) || pt_setting_count(object, key, limit, value, error);
}

bool pt_setting_optional_real(const json_t *object, const char *key, float *value,
                              pt_error *error) {
    return is_unset(object, key) || pt_setting_real(object, key, value, error);
}

bool pt_setting_refuse(const json_t *object, const char *key, pt_error *error) {
    const json_t *member = pt_json_member(object, key);
    return !member || json_is_false(member) || PT_FAIL(error, "%s is not supported", key);
}
