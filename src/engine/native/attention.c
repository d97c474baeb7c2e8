#include "engine/native/attention.h"

#include <math.h>

// Rotating both sides of a product, or one thing twice, multiplies it by this.
static const float ROTATION_GAIN = PT_CHUNK_ROWS;

// An int8 product is at most a group deep, so a larger head is multiplied in pieces.
enum { HEAD_PIECES = PT_MAX_HEAD_SIZE / PT_GROUP_COLUMNS };

typedef struct workspace {
    alignas(PT_CACHE_LINE) float scores[PT_ATTENTION_ROWS * PT_KV_BLOCK];
    int8_t query_codes[HEAD_PIECES][PT_ATTENTION_ROWS * PT_GROUP_COLUMNS];
    int8_t weight_codes[PT_ATTENTION_ROWS * PT_KV_BLOCK];
    float ones[PT_CHUNK_ROWS];
    pt_row_scale query_scales[HEAD_PIECES][PT_ATTENTION_ROWS];
    pt_row_scale weight_scales[PT_ATTENTION_ROWS];
} workspace;

static pt_int8_rows query_piece(workspace *work, size_t size, size_t first) {
    size_t piece = first / PT_GROUP_COLUMNS;
    return (pt_int8_rows){work->query_codes[piece], work->query_scales[piece],
                          pt_min(PT_GROUP_COLUMNS, size - first)};
}

static void attend_f16(pt_attention *tile, workspace *work, const pt_kernels *kernels,
                       const pt_kv_block *block, size_t size) {
    pt_float_rows queries = {tile->queries, size, size};
    pt_output scores = {work->scores, PT_KV_BLOCK, tile->rows, false};
    kernels->multiply_floats(PT_TYPE_F16, block->keys, &queries, &scores);
    kernels->softmax_step(work->scores, NULL, tile->rows, tile->softmax, tile->results, size);

    pt_float_rows weights = {work->scores, PT_KV_BLOCK, tile->softmax[tile->rows - 1].visible};
    const uint8_t *values = block->values;
    for (size_t first = 0; first < size; first += PT_CHUNK_ROWS) {
        pt_output results = {tile->results + first, size, tile->rows, true};
        kernels->multiply_floats(PT_TYPE_F16, values, &weights, &results);
        values += block->value_panel_bytes;
    }
}

static void attend_q8(pt_attention *tile, workspace *work, const pt_kernels *kernels,
                      const pt_kv_block *block, size_t size, size_t block_bytes) {
    const uint8_t *upcoming = (const uint8_t *)block->key_scales + block_bytes;
    size_t key_bytes = (size_t)(block->values - (const uint8_t *)block->key_scales);
    for (size_t first = 0; first < size; first += PT_GROUP_COLUMNS) {
        pt_int8_rows queries = query_piece(work, size, first);
        pt_panel keys = {block->keys + first * PT_KV_BLOCK, block->key_scales, upcoming,
                         first ? 0 : key_bytes};
        pt_output scores = {work->scores, PT_KV_BLOCK, tile->rows, first > 0};
        kernels->multiply_panel(&keys, &queries, &scores);
    }
    // Each value's scale goes into its weight, which leaves a pure int8 product.
    kernels->softmax_step(work->scores, block->value_scales, tile->rows, tile->softmax,
                          tile->results, size);

    // A few weights tower over the rest, so 7 bits are too few: a second term holds the remainder.
    pt_int8_rows weights = {work->weight_codes, work->weight_scales, PT_KV_BLOCK};
    pt_panel values = {NULL, work->ones, upcoming + key_bytes, block->value_panel_bytes / 2};
    for (size_t term = 0; term < 2; term++) {
        kernels->quantize_rows(work->scores, 0, tile->rows, &weights, term ? NULL : work->scores);
        values.codes = block->values;
        for (size_t first = 0; first < size; first += PT_CHUNK_ROWS) {
            pt_output results = {tile->results + first, size, tile->rows, true};
            kernels->multiply_panel(&values, &weights, &results);
            values.codes += block->value_panel_bytes;
            values.upcoming += values.upcoming_size;
        }
    }
}

static void prepare_queries(pt_attention *tile, workspace *work, const pt_kv_cache *cache,
                            const pt_kernels *kernels) {
    size_t count = tile->rows * cache->head_size;
    float scale = (float)M_LOG2E * tile->scale;
    if (cache->type == PT_KV_F16) {
        for (size_t i = 0; i < count; i++)
            tile->queries[i] *= scale;
        return;
    }
    kernels->rotate_head(tile->queries, count);
    for (size_t first = 0; first < cache->head_size; first += PT_GROUP_COLUMNS) {
        pt_int8_rows piece = query_piece(work, cache->head_size, first);
        for (size_t row = 0; row < tile->rows; row++) {
            kernels->quantize_rows(tile->queries + row * cache->head_size + first, row, 1, &piece,
                                   NULL);
            piece.scales[row].scale *= scale / ROTATION_GAIN;
        }
    }
    for (size_t i = 0; i < PT_CHUNK_ROWS; i++)
        work->ones[i] = 1;
}

void pt_attend(pt_attention *tile, const pt_kv_cache *cache, const pt_kernels *kernels,
               size_t stream, size_t from, size_t to) {
    workspace work;
    prepare_queries(tile, &work, cache, kernels);
    memset(tile->results, 0, tile->rows * cache->head_size * sizeof(float));
    for (size_t row = 0; row < tile->rows; row++)
        tile->softmax[row] = PT_SOFTMAX_START;

    from = pt_max(from, tile->starts[0] / PT_KV_BLOCK * PT_KV_BLOCK);
    to = pt_min(to, tile->positions[tile->rows - 1] + 1);
    for (size_t first = from; first < to; first += PT_KV_BLOCK) {
        for (size_t row = 0; row < tile->rows; row++) {
            size_t end = pt_max(tile->positions[row] + 1, first);
            tile->softmax[row].visible = pt_min(end - first, PT_KV_BLOCK);
            tile->softmax[row].hidden =
                pt_min(pt_max(tile->starts[row], first) - first, PT_KV_BLOCK);
        }
        pt_kv_block block =
            pt_kv_block_at(cache, pt_kv_block_start(cache, stream, first / PT_KV_BLOCK));
        if (cache->type == PT_KV_F16)
            attend_f16(tile, &work, kernels, &block, cache->head_size);
        else
            attend_q8(tile, &work, kernels, &block, cache->head_size, cache->block_bytes);
    }
}

void pt_attention_finish(const pt_kv_cache *cache, const pt_kernels *kernels, const float *results,
                         const pt_softmax *softmax, size_t parts, size_t stride, size_t head_size,
                         float *out) {
    size_t size = cache->head_size;
    float largest = softmax[0].largest;
    for (size_t part = 1; part < parts; part++)
        largest = fmaxf(largest, softmax[part * stride].largest);

    alignas(PT_CACHE_LINE) float joined[PT_MAX_HEAD_SIZE];
    memset(joined, 0, size * sizeof *joined);
    float sum = 0;
    for (size_t part = 0; part < parts; part++, softmax += stride, results += stride * size) {
        float fade = softmax->largest == largest ? 1 : exp2f(softmax->largest - largest);
        sum += softmax->sum * fade;
        for (size_t i = 0; i < size; i++)
            joined[i] += results[i] * fade;
    }
    if (cache->type == PT_KV_Q8) {
        kernels->rotate_head(joined, size);
        sum *= ROTATION_GAIN;
    }
    float scale = 1 / sum;
    for (size_t i = 0; i < head_size; i++)
        out[i] = joined[i] * scale;
}
