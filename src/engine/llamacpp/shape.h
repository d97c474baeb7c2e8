// What any architecture's metadata says of the memory and the work that llama.cpp needs for it.
#pragma once

#include "engine/engine.h"
#include "gguf/reader.h"

typedef struct pt_llama_shape {
    char architecture[PT_MAX_NAME];
    uint32_t layers, width, heads, feed_forward; // Where layers differ, the largest.
    uint32_t short_context;   // 0, or the most that it takes without LongRoPE's long factors.
    uint64_t keys, values;    // In the cache for each token, over all layers.
    uint64_t recurrent_bytes; // Of the layers' states, which do not grow with the text.
    bool is_recurrent;        // In some layer.
} pt_llama_shape;

// Of recurrent states, for going back in a text.
enum { PT_LLAMA_CHECKPOINTS = 4 };

// Fills all of `info` but the vocabulary and the context in force. It points into `shape`.
bool pt_llama_shape_read(pt_llama_shape *shape, const pt_gguf *file, pt_engine_info *info,
                         pt_error *error);

pt_footprint pt_llama_footprint(const pt_llama_shape *shape, const pt_engine_info *info,
                                const pt_config *config);

// llama.cpp can quantize the values only with flash attention.
static inline pt_kv_type pt_llama_value_type(const pt_config *config) {
    return config->backend.flash_attention ? config->kv_type : PT_KV_F16;
}
