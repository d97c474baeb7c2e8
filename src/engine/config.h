// How an engine runs a model: the settings that tuning chooses between.
#pragma once

#include "device/cpu_set.h"
#include "gguf/model_plan.h"
#include "kernels/tiers.h"

enum {
    PT_MAX_THREADS = 256,
    PT_MAX_BATCH = 4096,
    PT_DEFAULT_BATCH = 512,
};

typedef enum pt_kv_type { PT_KV_F16, PT_KV_Q8, PT_KV_TYPE_COUNT } pt_kv_type;

// "f16" or "q8_0", as llama.cpp's -ctk spells them.
const char *pt_kv_type_name(pt_kv_type type);
bool pt_kv_type_parse(const char *name, pt_kv_type *type, pt_error *error);

// The threads of one phase, and the cores that they share.
typedef struct pt_team {
    pt_cpu_set cpus; // Empty for any allowed core.
    size_t threads;  // No more run than there are cores.
} pt_team;

enum { PT_MAX_NAME = 64, PT_ALL_LAYERS = 999 };

// Which engine runs a model, and where. All zeros is the native engine.
typedef struct pt_backend {
    char build[PT_MAX_NAME];  // The name of a llama.cpp build.
    char device[PT_MAX_NAME]; // As that build calls it, such as "Vulkan0"; empty for the CPU.
    size_t layers;            // How many run on the device, or PT_ALL_LAYERS.
    bool flash_attention;
} pt_backend;

static inline const char *pt_backend_engine(const pt_backend *backend) {
    return backend->build[0] ? "llama.cpp" : "native";
}

// Whether they have the same engine, build and device.
bool pt_backend_same_place(const pt_backend *a, const pt_backend *b);

typedef struct pt_backend_text {
    char text[2 * PT_MAX_NAME + 64];
} pt_backend_text;

// What runs on a device: "none", "Vulkan0: all layers" or "Vulkan0: 15 layers".
pt_backend_text pt_backend_offload(const pt_backend *backend);

// "the native engine", "llama.cpp (system) on the CPU" or "llama.cpp (gpu) on Vulkan0: 15 layers".
pt_backend_text pt_backend_describe(const pt_backend *backend);

typedef struct pt_config {
    pt_tier tier;
    pt_team prefill;
    pt_team decode;
    pt_kv_type kv_type;
    size_t context; // Tokens; 0 for the model's trained length, up to 4096.
    size_t batch;   // The most tokens that one pass reads.
    pt_backend backend;
} pt_config;

// The config's context, with the default filled in.
size_t pt_config_context(const pt_config *config, size_t trained_context);

typedef struct pt_config_text {
    char text[512];
} pt_config_text;

// "2 threads on cores 6-7".
pt_config_text pt_team_describe(const pt_team *team);

// "dotprod kernels, f16 cache, prefill with 8 threads on cores 0-7, decode with ...". On
// llama.cpp, the backend and its attention take the place of the kernels.
pt_config_text pt_config_describe(const pt_config *config);
