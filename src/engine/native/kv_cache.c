#include "engine/native/kv_cache.h"

static size_t element_bytes(const pt_kv_cache *cache) {
    return cache->type == PT_KV_F16 ? sizeof(uint16_t) : sizeof(int8_t);
}

static size_t scale_bytes(const pt_kv_cache *cache) {
    return cache->type == PT_KV_F16 ? 0 : 2 * sizeof(float) * PT_KV_BLOCK;
}

pt_kv_cache pt_kv_cache_plan(const pt_layer_plan *layer, pt_kv_type type, size_t context) {
    pt_kv_cache cache = {
        .type = type,
        .head_size = pt_round_up(layer->head_size, PT_CHUNK_ROWS),
        .streams = layer->kv_heads,
        .blocks = pt_divide_up(context, PT_KV_BLOCK),
    };
    cache.block_bytes =
        scale_bytes(&cache) + 2 * cache.head_size * PT_KV_BLOCK * element_bytes(&cache);
    return cache;
}

pt_kv_block pt_kv_block_at(const pt_kv_cache *cache, uint8_t *start) {
    uint8_t *keys = start + scale_bytes(cache);
    return (pt_kv_block){
        .key_scales = (float *)start,
        .value_scales = (float *)start + PT_KV_BLOCK,
        .keys = keys,
        .values = keys + cache->head_size * PT_KV_BLOCK * element_bytes(cache),
        .value_panel_bytes = element_bytes(cache) * PT_KV_BLOCK * PT_CHUNK_ROWS,
    };
}

static void store_f16(const pt_kv_block *block, const pt_kernels *kernels, size_t size, size_t slot,
                      const float *key, const float *value) {
    uint16_t halves[PT_MAX_HEAD_SIZE];
    kernels->to_f16(key, size, halves);
    uint16_t *keys = (uint16_t *)block->keys + slot;
    for (size_t i = 0; i < size; i++)
        keys[i * PT_KV_BLOCK] = halves[i];
    for (size_t first = 0; first < size; first += PT_CHUNK_ROWS)
        kernels->to_f16(value + first, PT_CHUNK_ROWS,
                        (uint16_t *)block->values + first * PT_KV_BLOCK + slot * PT_CHUNK_ROWS);
}

static float quantize_head(const pt_kernels *kernels, float *head, size_t size, uint8_t *codes) {
    kernels->rotate_head(head, size);
    float scale = kernels->quantize(head, size, (int8_t *)codes);
    uint8_t bias = kernels->panel_bias;
    for (size_t i = 0; i < size; i++)
        codes[i] += bias;
    return scale;
}

static void store_q8(const pt_kv_block *block, const pt_kernels *kernels, size_t size, size_t slot,
                     float *key, float *value) {
    uint8_t codes[PT_MAX_HEAD_SIZE];
    block->key_scales[slot] = quantize_head(kernels, key, size, codes);
    for (size_t i = 0; i < size; i += 4) // No tier has shorter runs.
        memcpy(block->keys + pt_panel_index(kernels, i, slot), codes + i, 4);

    block->value_scales[slot] = quantize_head(kernels, value, size, codes);
    size_t run = kernels->panel_run;
    for (size_t first = 0; first < size; first += PT_CHUNK_ROWS) {
        uint8_t *line = block->values + first * PT_KV_BLOCK + pt_panel_index(kernels, slot, 0);
        for (size_t i = 0; i < PT_CHUNK_ROWS; i++)
            line[i * run] = codes[first + i];
    }
}

void pt_kv_store(const pt_kv_cache *cache, const pt_kernels *kernels, uint8_t *start, size_t slot,
                 float *key, float *value) {
    pt_kv_block block = pt_kv_block_at(cache, start);
    if (cache->type == PT_KV_F16)
        store_f16(&block, kernels, cache->head_size, slot, key, value);
    else
        store_q8(&block, kernels, cache->head_size, slot, key, value);
}

void pt_kv_clear(const pt_kv_cache *cache, const pt_kernels *kernels, uint8_t *start, size_t slot) {
    pt_kv_store(cache, kernels, start, slot, (float[PT_MAX_HEAD_SIZE]){0},
                (float[PT_MAX_HEAD_SIZE]){0});
}
