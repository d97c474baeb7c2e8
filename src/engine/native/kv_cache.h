// The keys and values of the text so far, kept as the panels that attention multiplies by.
//
// Each KV head of each layer is one stream of blocks of 64 positions. A block holds its keys as a
// panel of [head size][64 positions], then its values as panels of [64 positions][64 of the head].
// An 8-bit block starts with a scale for each key and each value, and holds both rotated, which
// spreads an outlier over its head.
#pragma once

#include "base/pages.h"
#include "engine/config.h"
#include "engine/native/model.h"

enum { PT_KV_BLOCK = PT_CHUNK_ROWS };

typedef struct pt_kv_cache {
    pt_kv_type type;
    size_t head_size; // Padded with zeros to a multiple of 64.
    size_t streams;   // Layers times KV heads.
    size_t blocks;    // In a stream.
    size_t block_bytes;
    pt_pages pages;
} pt_kv_cache;

typedef struct pt_kv_block {
    float *key_scales, *value_scales; // Only in an 8-bit cache.
    uint8_t *keys, *values;
    size_t value_panel_bytes;
} pt_kv_block;

// A cache's shape, with no pages.
pt_kv_cache pt_kv_cache_plan(const pt_model *model, pt_kv_type type, size_t context);
size_t pt_kv_cache_bytes(const pt_kv_cache *cache);

bool pt_kv_cache_create(pt_kv_cache *cache, const pt_model *model, pt_kv_type type, size_t context,
                        pt_error *error);
void pt_kv_cache_free(pt_kv_cache *cache);

uint8_t *pt_kv_stream(const pt_kv_cache *cache, size_t stream);
pt_kv_block pt_kv_block_at(const pt_kv_cache *cache, size_t stream, size_t block);

// `key` and `value` have the padded head size, and are overwritten.
void pt_kv_store(const pt_kv_cache *cache, const pt_kernels *kernels, size_t stream,
                 size_t position, float *key, float *value);
