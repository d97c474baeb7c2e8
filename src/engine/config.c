#include "engine/config.h"

#include <strings.h>

#include "base/numbers.h"

enum { DEFAULT_CONTEXT = 4096 };

const char *pt_kv_type_name(pt_kv_type type) {
    return type == PT_KV_F16 ? "f16" : "q8_0";
}

bool pt_kv_type_parse(const char *name, pt_kv_type *type, pt_error *error) {
    for (pt_kv_type candidate = 0; candidate < PT_KV_TYPE_COUNT; candidate++) {
        if (strcasecmp(name, pt_kv_type_name(candidate)) == 0) {
            *type = candidate;
            return true;
        }
    }
    return PT_FAIL(error, "the KV cache type is f16 or q8_0, not '%s'", name);
}

size_t pt_config_context(const pt_config *config, size_t trained_context) {
    return config->context ? config->context : pt_min(trained_context, DEFAULT_CONTEXT);
}
