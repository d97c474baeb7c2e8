#include "engine/config.h"

#include <stdio.h>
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

bool pt_backend_same_place(const pt_backend *a, const pt_backend *b) {
    return strcmp(a->build, b->build) == 0 && strcmp(a->device, b->device) == 0;
}

pt_backend_text pt_backend_offload(const pt_backend *backend) {
    pt_backend_text offload = {"none"};
    if (backend->device[0] && backend->layers >= PT_ALL_LAYERS)
        snprintf(offload.text, sizeof offload.text, "%s: all layers", backend->device);
    else if (backend->device[0])
        snprintf(offload.text, sizeof offload.text, "%s: %zu layer%s", backend->device,
                 backend->layers, backend->layers == 1 ? "" : "s");
    return offload;
}

pt_backend_text pt_backend_describe(const pt_backend *backend) {
    pt_backend_text description = {"the native engine"};
    if (backend->build[0])
        snprintf(description.text, sizeof description.text, "llama.cpp (%s) on %.100s",
                 backend->build, backend->device[0] ? pt_backend_offload(backend).text : "the CPU");
    return description;
}

size_t pt_config_context(const pt_config *config, size_t trained_context) {
    return config->context ? config->context : pt_min(trained_context, DEFAULT_CONTEXT);
}

pt_config_text pt_team_describe(const pt_team *team) {
    pt_config_text description;
    snprintf(description.text, sizeof description.text, "%zu thread%s on core%s %.60s",
             team->threads, team->threads == 1 ? "" : "s",
             pt_cpu_set_count(&team->cpus) == 1 ? "" : "s", pt_cpu_set_format(&team->cpus).text);
    return description;
}

pt_config_text pt_config_describe(const pt_config *config) {
    pt_config_text description;
    const pt_backend *backend = &config->backend;
    char engine[256];
    if (backend->build[0])
        snprintf(engine, sizeof engine, "%s, flash attention %s", pt_backend_describe(backend).text,
                 backend->flash_attention ? "on" : "off");
    else
        snprintf(engine, sizeof engine, "%s kernels", pt_tier_name(config->tier));
    snprintf(description.text, sizeof description.text,
             "%s, %s cache, prefill with %.90s, decode with %.90s", engine,
             pt_kv_type_name(config->kv_type), pt_team_describe(&config->prefill).text,
             pt_team_describe(&config->decode).text);
    return description;
}
