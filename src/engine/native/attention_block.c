// Self-attention: from the residual to queries, keys and values, through the cache, and back.
#include "engine/native/blocks.h"

static size_t stream_of(const pt_stage *stage, size_t kv_head) {
    const pt_model *model = stage->pass->model;
    return (size_t)(stage->layer - model->layers) * model->kv_heads + kv_head;
}

// Copies a head out of its row, padded to the cache's head size.
static void load_head(const pt_pass *pass, pt_rows rows, size_t token, size_t head, float *out) {
    size_t size = pass->model->head_size;
    memcpy(out, pt_row(rows, token) + head * size, size * sizeof *out);
    if (size < pass->cache.head_size)
        memset(out + size, 0, (pass->cache.head_size - size) * sizeof *out);
}

static void position_head(const pt_pass *pass, const float *norm, size_t token, float *head) {
    const pt_model *model = pass->model;
    if (norm)
        pass->kernels.normalize(head, norm, model->head_size, model->norm_epsilon, head);
    pt_rope_apply(&model->rope, pt_row(pass->work.turns, token), head);
}

static size_t token_groups(pt_range tokens) {
    return pt_divide_up(tokens.count, PT_KV_BLOCK);
}

static void store_head(const pt_stage *stage, size_t kv_head, size_t token) {
    const pt_pass *pass = stage->pass;
    alignas(PT_CACHE_LINE) float key[PT_MAX_HEAD_SIZE];
    alignas(PT_CACHE_LINE) float value[PT_MAX_HEAD_SIZE];
    load_head(pass, pass->work.keys, token, kv_head, key);
    load_head(pass, pass->work.values, token, kv_head, value);
    position_head(pass, stage->layer->key_norm, token, key);
    pt_kv_store(&pass->cache, &pass->kernels, stream_of(stage, kv_head), pass->position + token,
                key, value);
}

// An item is one KV head of up to a block of tokens.
static void store_heads(const void *context, size_t item, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    size_t first = item % token_groups(stage->tokens) * PT_KV_BLOCK;
    for (size_t token = first; token < pt_min(first + PT_KV_BLOCK, stage->tokens.count); token++)
        store_head(stage, item / token_groups(stage->tokens), token);
}

// The queries of one KV head, token by token, are cut into tiles. A short batch has too few tiles
// to share out, so its positions are also cut into parts, which are joined afterwards.
static pt_stage cut_attention(const pt_pass *pass, const pt_layer *layer, pt_range tokens) {
    size_t rows = tokens.count * (pass->model->heads / pass->model->kv_heads);
    size_t end = pass->position + tokens.first + tokens.count;
    return (pt_stage){
        .layer = layer,
        .tokens = tokens,
        .tiles = pt_divide_up(rows, PT_ATTENTION_ROWS),
        .parts = tokens.count <= PT_SHORT_BATCH ? pt_divide_up(end, PT_ATTENTION_PART) : 1,
    };
}

static void finish_head(const pt_pass *pass, const float *results, const pt_softmax *softmax,
                        size_t parts, size_t stride, size_t token, size_t head) {
    size_t size = pass->model->head_size;
    pt_attention_finish(&pass->cache, &pass->kernels, results, softmax, parts, stride, size,
                        pt_row(pass->work.attended, token) + head * size);
}

static void attend_tile(const void *context, size_t item, size_t worker) {
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    size_t group = pass->model->heads / pass->model->kv_heads;
    size_t part = item % stage->parts;
    // The last tiles see the most keys, so they go first.
    size_t first_row = (stage->tiles - 1 - item / stage->parts % stage->tiles) * PT_ATTENTION_ROWS;
    size_t kv_head = item / stage->parts / stage->tiles;
    size_t size = pass->cache.head_size;

    pt_attention *tile = pass->work.scratches[worker].attention;
    size_t heads[PT_ATTENTION_ROWS];
    size_t rows = tile->rows = pt_min(PT_ATTENTION_ROWS, stage->tokens.count * group - first_row);
    for (size_t row = 0; row < rows; row++) {
        size_t token = stage->tokens.first + (first_row + row) / group;
        heads[row] = kv_head * group + (first_row + row) % group;
        tile->positions[row] = pass->position + token;
        load_head(pass, pass->work.queries, token, heads[row], tile->queries + row * size);
        position_head(pass, stage->layer->query_norm, token, tile->queries + row * size);
    }
    pt_attend(tile, &pass->cache, &pass->kernels, stream_of(stage, kv_head), pass->model->head_size,
              part * PT_ATTENTION_PART,
              stage->parts > 1 ? (part + 1) * PT_ATTENTION_PART : SIZE_MAX);

    for (size_t row = 0; row < rows; row++) {
        size_t token = tile->positions[row] - pass->position;
        if (stage->parts == 1) {
            finish_head(pass, tile->results + row * size, &tile->softmax[row], 1, 0, token,
                        heads[row]);
            continue;
        }
        size_t slot = part * stage->tokens.count + token - stage->tokens.first;
        slot = slot * pass->model->heads + heads[row];
        memcpy(pass->work.part_results + slot * size, tile->results + row * size,
               size * sizeof(float));
        pass->work.part_softmax[slot] = tile->softmax[row];
    }
}

// When a KV head has one tile, one item alone reads each part of its cache, and can store it too.
static void store_and_attend(const void *context, size_t item, size_t worker) {
    const pt_stage *stage = context;
    size_t parts = stage->parts;
    for (size_t token = 0; token < stage->tokens.count; token++)
        if (parts == 1 || (stage->pass->position + token) / PT_ATTENTION_PART == item % parts)
            store_head(stage, item / parts, token);
    attend_tile(context, item, worker);
}

// An item is one head of all the tokens.
static void join_parts(const void *context, size_t head, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    size_t parts = stage->parts;
    size_t heads = pass->model->heads;
    for (size_t token = 0; token < stage->tokens.count; token++) {
        size_t slot = token * heads + head;
        finish_head(pass, pass->work.part_results + slot * pass->cache.head_size,
                    pass->work.part_softmax + slot, parts, stage->tokens.count * heads,
                    stage->tokens.first + token, head);
    }
}

static void plan_projections(pt_pass *pass, const pt_layer *layer, pt_range tokens,
                             pt_linear_role first, size_t count) {
    const pt_rows outputs[] = {[PT_QUERY] = pass->work.queries,
                               [PT_KEY] = pass->work.keys,
                               [PT_VALUE] = pass->work.values};
    pt_stage stage = pt_plan_input(pass, pass->work.residual, layer->attention_norm, tokens,
                                   &layer->linears[first], count);
    for (size_t i = 0; i < count; i++)
        stage.outputs[i] = pt_rows_from(outputs[first + i], tokens.first);
    pt_plan_products(pass, stage);
}

void pt_plan_attention(pt_pass *pass, const pt_layer *layer, pt_range all, pt_range wanted) {
    bool all_wanted = wanted.count == all.count;
    plan_projections(pass, layer, all, all_wanted ? PT_QUERY : PT_KEY, all_wanted ? 3 : 2);
    size_t kv_heads = pass->model->kv_heads;
    pt_stage attending = cut_attention(pass, layer, wanted);
    bool at_once = all_wanted && attending.tiles == 1;
    if (!at_once)
        pt_plan_step(pass, store_heads, (pt_stage){.layer = layer, .tokens = all},
                     kv_heads * token_groups(all));
    if (wanted.count == 0)
        return;
    if (!all_wanted)
        plan_projections(pass, layer, wanted, PT_QUERY, 1);

    pt_plan_step(pass, at_once ? store_and_attend : attend_tile, attending,
                 kv_heads * attending.tiles * attending.parts);
    if (attending.parts > 1)
        pt_plan_step(pass, join_parts, attending, pass->model->heads);
    pt_plan_residual(pass, pt_plan_input(pass, pass->work.attended, NULL, wanted,
                                         &layer->linears[PT_ATTENTION_OUTPUT], 1));
}
