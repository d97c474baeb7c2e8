// Checked numbers from config.json.
#pragma once

#include "base/json.h"

enum {
    PT_MAX_CONFIG_HEADS = 1024,
    PT_MAX_CONFIG_LENGTH = 1 << 20,
    PT_MAX_CONFIG_CONTEXT = 1 << 30
};

// These two take an absent key only when *value already holds a default above zero.
bool pt_setting_count(const json_t *object, const char *key, size_t limit, uint32_t *value,
                      pt_error *error);
bool pt_setting_real(const json_t *object, const char *key, float *value, pt_error *error);

// These two also take a zero or an absent key, which leave *value as it is.
bool pt_setting_optional_count(const json_t *object, const char *key, size_t limit, uint32_t *value,
                               pt_error *error);
bool pt_setting_optional_real(const json_t *object, const char *key, float *value, pt_error *error);

// Fails if a setting is there, and neither null nor false.
bool pt_setting_refuse(const json_t *object, const char *key, pt_error *error);
