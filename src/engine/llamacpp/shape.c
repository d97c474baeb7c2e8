#include "engine/llamacpp/shape.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "engine/common.h"

enum { MAX_LAYERS = 1024, MAX_SIZE = 1 << 20 };

// Both programs with their libraries, and their tables for each token, as measured.
enum { PROGRAM_BYTES = 50000000, VOCABULARY_BYTES = 600 };

typedef struct reader {
    const pt_gguf *file;
    const char *architecture;
} reader;

typedef struct key {
    char text[2 * PT_MAX_NAME];
} key;

static key key_of(const reader *from, const char *name) {
    key result;
    snprintf(result.text, sizeof result.text, "%s.%s", from->architecture, name);
    return result;
}

// These only feed estimates, so a key that is absent or odd is llama.cpp's to judge.
static uint32_t size_or(const reader *from, const char *name, uint32_t fallback) {
    uint32_t value;
    bool found =
        pt_gguf_get_u32(from->file, key_of(from, name).text, PT_REQUIRED, &value, &(pt_error){0});
    return found ? (uint32_t)pt_min(value, MAX_SIZE) : fallback;
}

// For a key that is one number, or one for each layer. Returns the largest.
static uint32_t read_per_layer(const reader *from, const char *name, uint32_t fallback,
                               uint32_t sizes[static MAX_LAYERS]) {
    int32_t *listed = NULL;
    size_t count = 0;
    pt_gguf_get_i32s(from->file, key_of(from, name).text, PT_OPTIONAL, &listed, &count,
                     &(pt_error){0});
    uint32_t shared = count ? 0 : size_or(from, name, fallback);
    uint32_t largest = 0;
    for (size_t i = 0; i < MAX_LAYERS; i++) {
        sizes[i] = i < count ? (uint32_t)pt_min((uint32_t)listed[i], MAX_SIZE) : shared;
        largest = (uint32_t)pt_max(largest, sizes[i]);
    }
    free(listed);
    return largest;
}

// A sliding window's layers count in full, since files do not all say which they are.
static void read_layers(pt_llama_shape *shape, const reader *from) {
    uint32_t sizes[MAX_LAYERS];
    shape->feed_forward = read_per_layer(from, "feed_forward_length", 0, sizes);
    shape->heads = read_per_layer(from, "attention.head_count", 0, sizes);
    read_per_layer(from, "attention.head_count_kv", shape->heads, sizes);
    uint32_t head_size = shape->heads ? shape->width / shape->heads : 0;
    uint64_t key_size = size_or(from, "attention.key_length", head_size);
    uint64_t value_size = size_or(from, "attention.value_length", head_size);
    uint64_t state = (uint64_t)size_or(from, "ssm.inner_size", 0) *
                     (size_or(from, "ssm.state_size", 0) + size_or(from, "ssm.conv_kernel", 0));
    size_t interval = pt_max(size_or(from, "full_attention_interval", 1), 1);
    size_t borrowing = size_or(from, "attention.shared_kv_layers", 0);
    for (size_t layer = 0; layer + borrowing < shape->layers; layer++) {
        uint32_t kv_heads = (layer + 1) % interval ? 0 : sizes[layer];
        shape->is_recurrent |= !kv_heads || state;
        shape->keys += kv_heads * key_size;
        shape->values += kv_heads * value_size;
        shape->recurrent_bytes += kv_heads ? 0 : state * sizeof(float);
    }
}

static bool read_required(const reader *from, const char *name, uint32_t most, uint32_t *value,
                          pt_error *error) {
    key full = key_of(from, name);
    return pt_gguf_get_u32(from->file, full.text, PT_REQUIRED, value, error) &&
           ((*value > 0 && *value <= most) ||
            PT_FAIL(error, "%s: %s is %u, and must be from 1 to %u", pt_gguf_path(from->file),
                    full.text, *value, most));
}

bool pt_llama_shape_read(pt_llama_shape *shape, const pt_gguf *file, pt_engine_info *info,
                         pt_error *error) {
    *shape = (pt_llama_shape){0};
    pt_span name;
    if (!pt_gguf_get_string(file, "general.architecture", PT_REQUIRED, &name, error))
        return false;
    snprintf(shape->architecture, sizeof shape->architecture, "%.*s", PT_SPAN_ARGUMENTS(name));
    // It goes into a flag that is split at commas, and into messages.
    if (strspn(shape->architecture, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != name.size)
        return PT_FAIL(error, "%s: '%.*s' is not the name of an architecture", pt_gguf_path(file),
                       PT_SPAN_ARGUMENTS(name));
    const reader from = {file, shape->architecture};
    uint32_t trained_context;
    if (!read_required(&from, "block_count", MAX_LAYERS, &shape->layers, error) ||
        !read_required(&from, "embedding_length", MAX_SIZE, &shape->width, error) ||
        !read_required(&from, "context_length", UINT32_MAX, &trained_context, error))
        return false;
    read_layers(shape, &from);
    if (pt_gguf_find_tensor(file, "rope_factors_long.weight"))
        shape->short_context = size_or(&from, "rope.scaling.original_context_length", 0);

    *info =
        (pt_engine_info){.architecture = shape->architecture,
                         .layers = shape->layers,
                         .trained_context = pt_min(trained_context, PT_MAX_CONTEXT),
                         .kv_bytes_per_token = (shape->keys + shape->values) * sizeof(uint16_t)};
    size_t experts = pt_max(size_or(&from, "expert_count", 1), 1);
    size_t used = pt_min(pt_max(size_or(&from, "expert_used_count", 1), 1), experts);
    shape->feed_forward = (uint32_t)pt_max(shape->feed_forward,
                                           used * size_or(&from, "expert_feed_forward_length", 0));
    pt_describe_tensors(file, (double)used / (double)experts, info);
    return true;
}

static uint64_t cache_bytes(pt_kv_type type, uint64_t count) {
    return pt_type_bytes(type == PT_KV_Q8 ? PT_TYPE_Q8_0 : PT_TYPE_F16, count);
}

// A GPU or an NPU of a phone takes from the same memory as its CPU; only a worker has its own.
static double share_here(const pt_llama_shape *shape, const pt_backend *backend) {
    if (strncmp(backend->device, "RPC", strlen("RPC")) != 0)
        return 1;
    // The embeddings stay, and count as a layer, as does the output.
    return 1 - (double)pt_min(backend->layers, shape->layers + 1) / (shape->layers + 2);
}

pt_footprint pt_llama_footprint(const pt_llama_shape *shape, const pt_engine_info *info,
                                const pt_config *config) {
    size_t context = pt_config_context(config, info->trained_context);
    uint64_t cache = cache_bytes(config->kv_type, shape->keys * context) +
                     cache_bytes(pt_llama_value_type(config), shape->values * context) +
                     shape->recurrent_bytes * (1 + PT_LLAMA_CHECKPOINTS);
    // For each token of a batch: a layer's activations, a row of the mask, and each head's scores.
    uint64_t floats = 4ULL * shape->feed_forward + 8ULL * shape->width +
                      context * (2 + (config->backend.flash_attention ? 0ULL : shape->heads));
    double here = share_here(shape, &config->backend);
    return (pt_footprint){.weights = (uint64_t)(here * (double)info->weight_bytes),
                          .cache = (uint64_t)(here * (double)cache),
                          .rest = pt_min(config->batch, context) * floats * sizeof(float) +
                                  info->vocabulary * VOCABULARY_BYTES + PROGRAM_BYTES};
}
