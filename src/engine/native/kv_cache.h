// One layer's keys and values, kept as the panels that attention multiplies by.
//
// Each KV head is one stream of blocks of 64 positions. A block holds its keys as a
// panel of [head size][64 positions], then its values as panels of [64 positions][64 of the head].
// An 8-bit block starts with a scale for each key and each value, and holds both rotated, which
// spreads an outlier over its head.
#pragma once

#include "engine/config.h"
#include "engine/native/model.h"

enum { PT_KV_BLOCK = PT_CHUNK_ROWS };

typedef struct pt_kv_cache {
    pt_kv_type type;
    size_t head_size; // Padded with zeros to a multiple of 64.
    size_t streams;
    size_t blocks; // In a stream.
    size_t block_bytes;
    bool is_ring; // Later blocks take the place of the first.
    uint8_t *data;
} pt_kv_cache;

typedef struct pt_kv_block {
    float *key_scales, *value_scales; // Only in an 8-bit cache.
    uint8_t *keys, *values;
    size_t value_panel_bytes;
} pt_kv_block;

// A cache's shape, with no data.
pt_kv_cache pt_kv_cache_plan(const pt_layer_plan *layer, pt_kv_type type, size_t context);

static inline uint8_t *pt_kv_block_start(const pt_kv_cache *cache, size_t stream, size_t block) {
    return cache->data + (stream * cache->blocks + block % cache->blocks) * cache->block_bytes;
}

pt_kv_block pt_kv_block_at(const pt_kv_cache *cache, uint8_t *start);

// These take a block's start. `key` and `value` have the padded head size, and are overwritten.
void pt_kv_store(const pt_kv_cache *cache, const pt_kernels *kernels, uint8_t *start, size_t slot,
                 float *key, float *value);
void pt_kv_clear(const pt_kv_cache *cache, const pt_kernels *kernels, uint8_t *start, size_t slot);
