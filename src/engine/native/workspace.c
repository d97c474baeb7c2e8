#include "engine/native/workspace.h"

// Hands out pieces of `data`; while that is NULL, it only adds up their sizes.
typedef struct arena {
    uint8_t *data;
    size_t used;
} arena;

static void *take(arena *from, size_t count, size_t size) {
    size_t at = from->used;
    from->used += pt_round_up(count * size, PT_CACHE_LINE);
    return from->data ? from->data + at : NULL;
}

static pt_rows take_rows(arena *from, size_t rows, size_t width) {
    // An odd number of cache lines, or a column of rows would fall into one set of the cache.
    size_t stride = pt_round_up(width, PT_CHUNK_ROWS) + PT_CACHE_LINE / sizeof(float);
    return (pt_rows){take(from, rows * stride, sizeof(float)), stride};
}

static void divide(pt_workspace *work, arena *from, const pt_model *model, const pt_kv_cache *cache,
                   size_t batch, size_t workers) {
    size_t queries = (size_t)model->heads * model->head_size;
    size_t keys = (size_t)model->kv_heads * model->head_size;
    size_t groups =
        pt_divide_up(pt_max(pt_max(model->width, queries), model->feed_forward), PT_GROUP_COLUMNS);
    for (pt_scratch *own = work->scratches; own < work->scratches + workers; own++) {
        own->attention = take(from, 1, sizeof *own->attention);
        own->input = take(from, 1, sizeof *own->input);
        own->normalized = take_rows(from, PT_SHORT_BATCH, model->width);
        own->blocks = take(from, groups * PT_SHORT_BATCH * PT_GROUP_BLOCKS, sizeof *own->blocks);
        own->gated = take(from, 2 * batch * PT_CHUNK_ROWS, sizeof *own->gated);
    }

    work->residual = take_rows(from, batch, model->width);
    work->normalized = take_rows(from, batch, model->width);
    work->turns = take_rows(from, batch, 2 * model->rope.pairs);

    // Attention is over before the feed-forward block starts, so they share their memory.
    arena shared = *from;
    work->hidden = take_rows(&shared, batch, model->feed_forward);
    work->queries = take_rows(from, batch, queries);
    work->keys = take_rows(from, batch, keys);
    work->values = take_rows(from, batch, keys);
    work->attended = take_rows(from, batch, queries);
    from->used = pt_max(from->used, shared.used);

    size_t token_groups = groups * pt_round_up(batch, 2);
    work->input.codes = take(from, token_groups, PT_GROUP_COLUMNS);
    work->input.scales = take(from, token_groups, sizeof(pt_row_scale));
    work->input.blocks = take(from, token_groups * PT_GROUP_BLOCKS, sizeof(pt_block));

    size_t part_rows = pt_divide_up(cache->blocks * PT_KV_BLOCK, PT_ATTENTION_PART) *
                       PT_SHORT_BATCH * model->heads;
    work->part_results = take(from, part_rows * cache->head_size, sizeof(float));
    work->part_softmax = take(from, part_rows, sizeof(pt_softmax));
    work->logits = take_rows(from, PT_LOGIT_ROWS, model->vocabulary);
}

size_t pt_workspace_bytes(const pt_model *model, const pt_kv_cache *cache, size_t batch,
                          size_t workers) {
    pt_workspace work;
    arena sizing = {0};
    divide(&work, &sizing, model, cache, batch, workers);
    return sizing.used - (PT_LOGIT_ROWS - PT_SHORT_BATCH) * work.logits.stride * sizeof(float);
}

bool pt_workspace_create(pt_workspace *work, const pt_model *model, const pt_kv_cache *cache,
                         size_t batch, size_t workers, pt_error *error) {
    *work = (pt_workspace){0};
    arena sizing = {0};
    divide(work, &sizing, model, cache, batch, workers);
    if (!pt_pages_allocate(&work->pages, sizing.used, "a batch", error))
        return false;
    divide(work, &(arena){work->pages.data, 0}, model, cache, batch, workers);
    return true;
}

void pt_workspace_free(pt_workspace *work) {
    pt_pages_free(&work->pages);
}
