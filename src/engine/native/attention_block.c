// Self-attention: from the residual to queries, keys and values, through the cache, and back.
#include <math.h>

#include "engine/native/blocks.h"

enum { GEMMA3_27B_LAYERS = 62 };

static const pt_kv_cache *cache_of(const pt_stage *stage) {
    return &stage->pass->state.layers[stage->layer->plan.keeper].cache;
}

static bool slides(const pt_layer *layer) {
    return layer->plan.mixer == PT_MIX_WINDOW;
}

static size_t first_seen(const pt_pass *pass, const pt_layer *layer, size_t position) {
    return slides(layer) ? pt_window_start(pass->model, position) : 0;
}

static size_t sharing_heads(const pt_pass *pass, const pt_layer *layer) {
    return pass->model->plan.heads / layer->plan.kv_heads;
}

static float score_scale(const pt_model_plan *plan, const pt_layer *layer) {
    if (plan->family->normalizes_values)
        return 1;
    // No key of a file records this exception.
    bool by_width = plan->family == &pt_plan_gemma3 && plan->layers == GEMMA3_27B_LAYERS;
    uint32_t size = by_width ? plan->width / plan->heads : layer->plan.head_size;
    return 1 / sqrtf((float)size);
}

static const float *input_of(const pt_stage *stage, pt_linear_role role, size_t token) {
    return pt_row(stage->pass->work.projected, token) + pt_layer_input_start(stage->layer, role);
}

static const float *query_of(const pt_stage *stage, size_t token, size_t head) {
    bool has_gates = stage->pass->model->plan.family->attention_gate == PT_GATED_BY_VALUE;
    return input_of(stage, PT_QUERY, token) +
           head * stage->layer->plan.head_size * (has_gates ? 2 : 1);
}

// Copies a head out of its row, normalized if it has a norm, and padded to the cache's head size.
static void load_head(const pt_stage *stage, const float *head, const float *norm, float *out) {
    const pt_pass *pass = stage->pass;
    size_t size = stage->layer->plan.head_size;
    if (norm)
        pass->kernels.normalize(head, norm, size, pass->model->plan.norm_epsilon, out);
    else
        memcpy(out, head, size * sizeof *out);
    if (size < cache_of(stage)->head_size)
        memset(out + size, 0, (cache_of(stage)->head_size - size) * sizeof *out);
}

static void position_head(const pt_stage *stage, size_t token, float *head) {
    const pt_pass *pass = stage->pass;
    size_t kind = slides(stage->layer);
    if (stage->layer->plan.has_rope)
        pt_rope_apply(pass->ropes[kind], pt_row(pass->work.turns[kind], token), head);
}

static void load_query(const pt_stage *stage, size_t token, size_t head, float *out) {
    const pt_pass *pass = stage->pass;
    load_head(stage, query_of(stage, token, head), stage->layer->vectors[PT_TENSOR_QUERY_NORM],
              out);
    position_head(stage, token, out);
    float scale = pt_ropes_query_scale(&pass->model->ropes, pass->position + token);
    for (size_t i = 0; scale != 1 && i < stage->layer->plan.head_size; i++)
        out[i] *= scale;
}

static size_t token_groups(pt_range tokens) {
    return pt_divide_up(tokens.count, PT_KV_BLOCK);
}

static void store_head(const pt_stage *stage, size_t kv_head, size_t token) {
    const pt_pass *pass = stage->pass;
    const pt_layer *layer = stage->layer;
    alignas(PT_CACHE_LINE) float key[PT_MAX_HEAD_SIZE];
    alignas(PT_CACHE_LINE) float value[PT_MAX_HEAD_SIZE];
    size_t start = kv_head * layer->plan.head_size;
    pt_linear_role values = layer->linears[PT_VALUE].matrix.rows ? PT_VALUE : PT_KEY;
    load_head(stage, input_of(stage, PT_KEY, token) + start, layer->vectors[PT_TENSOR_KEY_NORM],
              key);
    load_head(stage, input_of(stage, values, token) + start,
              pass->model->plan.family->normalizes_values ? pass->model->ones : NULL, value);
    position_head(stage, token, key);
    size_t position = pass->position + token;
    const pt_kv_cache *cache = cache_of(stage);
    pt_kv_store(cache, &pass->kernels, pt_kv_block_start(cache, kv_head, position / PT_KV_BLOCK),
                position % PT_KV_BLOCK, key, value);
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
    size_t first = pass->position + tokens.first;
    size_t part = pt_attention_part(&layer->plan);
    size_t first_part = first_seen(pass, layer, first) / part;
    bool is_short = tokens.count <= PT_SHORT_BATCH;
    return (pt_stage){
        .layer = layer,
        .tokens = tokens,
        .tiles = pt_divide_up(tokens.count * sharing_heads(pass, layer), PT_ATTENTION_ROWS),
        .parts = is_short ? pt_divide_up(first + tokens.count, part) - first_part : 1,
        .first_part = first_part,
    };
}

static void gate_head(const pt_stage *stage, size_t token, size_t head, float *values) {
    size_t size = stage->layer->plan.head_size;
    pt_attention_gate gate = stage->pass->model->plan.family->attention_gate;
    if (gate == PT_GATED_BY_VALUE) {
        stage->pass->kernels.gate(
            PT_SIGMOID, &(pt_float_rows){query_of(stage, token, head) + size, 0, size},
            &(pt_float_rows){values, 0, size}, &(pt_output){values, 0, 1, false});
    } else if (gate == PT_GATED_BY_HEAD) {
        float opening = 1 / (1 + expf(-input_of(stage, PT_HEAD_GATE, token)[head]));
        for (size_t i = 0; i < size; i++)
            values[i] *= opening;
    }
}

static void finish_head(const pt_stage *stage, const float *results, const pt_softmax *softmax,
                        size_t token, size_t head) {
    const pt_pass *pass = stage->pass;
    size_t size = stage->layer->plan.head_size;
    float *out = pt_row(pass->work.mixed, token) + head * size;
    pt_attention_finish(cache_of(stage), &pass->kernels, results, softmax, stage->parts,
                        stage->tokens.count * pass->model->plan.heads, size, out);
    gate_head(stage, token, head, out);
}

static void attend_tile(const void *context, size_t item, size_t worker) {
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    size_t group = sharing_heads(pass, stage->layer);
    size_t part = item % stage->parts;
    // The last tiles see the most keys, so they go first.
    size_t first_row = (stage->tiles - 1 - item / stage->parts % stage->tiles) * PT_ATTENTION_ROWS;
    size_t kv_head = item / stage->parts / stage->tiles;
    size_t size = cache_of(stage)->head_size;

    pt_attention *tile = pass->work.scratches[worker].attention;
    size_t heads[PT_ATTENTION_ROWS];
    size_t rows = tile->rows = pt_min(PT_ATTENTION_ROWS, stage->tokens.count * group - first_row);
    tile->scale = score_scale(&pass->model->plan, stage->layer);
    for (size_t row = 0; row < rows; row++) {
        size_t token = stage->tokens.first + (first_row + row) / group;
        heads[row] = kv_head * group + (first_row + row) % group;
        tile->positions[row] = pass->position + token;
        tile->starts[row] = first_seen(pass, stage->layer, tile->positions[row]);
        load_query(stage, token, heads[row], tile->queries + row * size);
    }
    size_t span = pt_attention_part(&stage->layer->plan);
    size_t from = (stage->first_part + part) * span;
    pt_attend(tile, cache_of(stage), &pass->kernels, kv_head, from,
              stage->parts > 1 ? from + span : SIZE_MAX);

    for (size_t row = 0; row < rows; row++) {
        size_t token = tile->positions[row] - pass->position;
        if (stage->parts == 1) {
            finish_head(stage, tile->results + row * size, &tile->softmax[row], token, heads[row]);
            continue;
        }
        size_t slot = part * stage->tokens.count + token - stage->tokens.first;
        slot = slot * pass->model->plan.heads + heads[row];
        memcpy(pass->work.part_results + slot * size, tile->results + row * size,
               size * sizeof(float));
        pass->work.part_softmax[slot] = tile->softmax[row];
    }
}

// When a KV head has one tile, one item alone reads each part of its cache, and can store it too.
static void store_and_attend(const void *context, size_t item, size_t worker) {
    const pt_stage *stage = context;
    size_t parts = stage->parts;
    size_t span = pt_attention_part(&stage->layer->plan);
    for (size_t token = 0; token < stage->tokens.count; token++)
        if (parts == 1 ||
            (stage->pass->position + token) / span == stage->first_part + item % parts)
            store_head(stage, item / parts, token);
    attend_tile(context, item, worker);
}

// An item is one head of all the tokens.
static void join_parts(const void *context, size_t head, size_t worker) {
    (void)worker;
    const pt_stage *stage = context;
    const pt_pass *pass = stage->pass;
    for (size_t token = 0; token < stage->tokens.count; token++) {
        size_t slot = token * pass->model->plan.heads + head;
        finish_head(stage, pass->work.part_results + slot * cache_of(stage)->head_size,
                    pass->work.part_softmax + slot, stage->tokens.first + token, head);
    }
}

void pt_plan_attention(pt_pass *pass, const pt_layer *layer, pt_range all, pt_range wanted) {
    pt_rows inputs = pass->work.projected;
    bool all_wanted = wanted.count == all.count;
    pt_plan_mixer_inputs(pass, layer, all, inputs, all_wanted ? 0 : PT_KEY, PT_MIXER_INPUTS);
    size_t kv_heads = layer->plan.kv_heads;
    pt_stage attending = cut_attention(pass, layer, wanted);
    bool stores = layer->linears[PT_KEY].matrix.rows > 0;
    bool at_once = stores && all_wanted && attending.tiles == 1;
    if (stores && !at_once)
        pt_plan_step(pass, store_heads, (pt_stage){.layer = layer, .tokens = all},
                     kv_heads * token_groups(all));
    if (wanted.count == 0)
        return;
    if (!all_wanted)
        pt_plan_mixer_inputs(pass, layer, wanted, inputs, 0, PT_KEY);

    pt_plan_step(pass, at_once ? store_and_attend : attend_tile, attending,
                 kv_heads * attending.tiles * attending.parts);
    if (attending.parts > 1)
        pt_plan_step(pass, join_parts, attending, pass->model->plan.heads);
    pt_plan_mixer_output(pass, layer, wanted);
}
