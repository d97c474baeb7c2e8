#include "gguf/tensor_plan.h"

#include <stdio.h>

#include "base/numbers.h"

// A matrix's name goes on with ".weight" or ".bias".
static const struct {
    const char *gguf, *transformers;
} names[PT_TENSOR_ROLES] = {
    [PT_TENSOR_EMBEDDING] = {"token_embd", "model.embed_tokens"},
    [PT_TENSOR_OUTPUT] = {"output", "lm_head"},
    [PT_TENSOR_LAYER_EMBEDDINGS] = {"per_layer_token_embd", "model.embed_tokens_per_layer"},
    [PT_TENSOR_LAYER_PROJECTIONS] = {"per_layer_model_proj", "model.per_layer_model_projection"},
    [PT_TENSOR_QUERY] = {"attn_q", "self_attn.q_proj"},
    [PT_TENSOR_KEY] = {"attn_k", "self_attn.k_proj"},
    [PT_TENSOR_VALUE] = {"attn_v", "self_attn.v_proj"},
    [PT_TENSOR_QUERY_KEY_VALUE] = {"attn_qkv", "self_attn.qkv_proj"},
    [PT_TENSOR_HEAD_GATE] = {"attn_gate", ""},
    [PT_TENSOR_ATTENTION_OUTPUT] = {"attn_output", "self_attn.o_proj"},
    [PT_TENSOR_CONVOLUTION_INPUT] = {"shortconv.in_proj", "conv.in_proj"},
    [PT_TENSOR_CONVOLUTION_OUTPUT] = {"shortconv.out_proj", "conv.out_proj"},
    [PT_TENSOR_DELTA_INPUT] = {"attn_qkv", "linear_attn.in_proj_qkv"},
    [PT_TENSOR_DELTA_GATE] = {"attn_gate", "linear_attn.in_proj_z"},
    [PT_TENSOR_DELTA_STRENGTH] = {"ssm_beta", "linear_attn.in_proj_b"},
    [PT_TENSOR_DELTA_STEP] = {"ssm_alpha", "linear_attn.in_proj_a"},
    [PT_TENSOR_DELTA_INPUT_GATE] = {"attn_qkv_gate", ""},
    [PT_TENSOR_DELTA_STRENGTH_STEP] = {"ssm_beta_alpha", ""},
    [PT_TENSOR_DELTA_OUTPUT] = {"ssm_out", "linear_attn.out_proj"},
    [PT_TENSOR_GATE] = {"ffn_gate", "mlp.gate_proj"},
    [PT_TENSOR_UP] = {"ffn_up", "mlp.up_proj"},
    [PT_TENSOR_GATE_UP] = {"ffn_up", "mlp.gate_up_proj"},
    [PT_TENSOR_DOWN] = {"ffn_down", "mlp.down_proj"},
    [PT_TENSOR_INPUT_GATE] = {"inp_gate", "per_layer_input_gate"},
    [PT_TENSOR_INPUT_OUTPUT] = {"proj", "per_layer_projection"},
    [PT_TENSOR_MIXER_NORM] = {"attn_norm.weight", "input_layernorm.weight"},
    [PT_TENSOR_MIXER_POST_NORM] = {"post_attention_norm.weight", "post_attention_layernorm.weight"},
    [PT_TENSOR_FEED_FORWARD_NORM] = {"ffn_norm.weight", "post_attention_layernorm.weight"},
    [PT_TENSOR_FEED_FORWARD_POST_NORM] = {"post_ffw_norm.weight",
                                          "post_feedforward_layernorm.weight"},
    [PT_TENSOR_INPUT_POST_NORM] = {"post_norm.weight", "post_per_layer_input_norm.weight"},
    [PT_TENSOR_OUTPUT_NORM] = {"output_norm.weight", "model.norm.weight"},
    [PT_TENSOR_QUERY_NORM] = {"attn_q_norm.weight", "self_attn.q_norm.weight"},
    [PT_TENSOR_KEY_NORM] = {"attn_k_norm.weight", "self_attn.k_norm.weight"},
    [PT_TENSOR_DELTA_NORM] = {"ssm_norm.weight", "linear_attn.norm.weight"},
    [PT_TENSOR_LAYER_PROJECTION_NORM] = {"per_layer_proj_norm.weight",
                                         "model.per_layer_projection_norm.weight"},
    [PT_TENSOR_CONVOLUTION_TAPS] = {"shortconv.conv.weight", "conv.conv.weight"},
    [PT_TENSOR_DELTA_TAPS] = {"ssm_conv1d.weight", "linear_attn.conv1d.weight"},
    [PT_TENSOR_DELTA_RATES] = {"ssm_a", "linear_attn.A_log"},
    [PT_TENSOR_DELTA_STEP_BIAS] = {"ssm_dt.bias", "linear_attn.dt_bias"},
    [PT_TENSOR_LAYER_SCALE] = {"layer_output_scale.weight", "layer_scalar"},
    [PT_TENSOR_ROPE_FACTORS] = {"rope_freqs.weight", ""},
    [PT_TENSOR_ROPE_SHORT_FACTORS] = {"rope_factors_short.weight", ""},
    [PT_TENSOR_ROPE_LONG_FACTORS] = {"rope_factors_long.weight", ""},
};

static const char *const lfm2_names[PT_TENSOR_ROLES] = {
    [PT_TENSOR_ATTENTION_OUTPUT] = "self_attn.out_proj",
    [PT_TENSOR_GATE] = "feed_forward.w1",
    [PT_TENSOR_UP] = "feed_forward.w3",
    [PT_TENSOR_DOWN] = "feed_forward.w2",
    [PT_TENSOR_MIXER_NORM] = "operator_norm.weight",
    [PT_TENSOR_FEED_FORWARD_NORM] = "ffn_norm.weight",
    [PT_TENSOR_OUTPUT_NORM] = "model.embedding_norm.weight",
    [PT_TENSOR_QUERY_NORM] = "self_attn.q_layernorm.weight",
    [PT_TENSOR_KEY_NORM] = "self_attn.k_layernorm.weight",
};

typedef enum need {
    NEVER,
    RARELY,  // We do not write it, but a file may have it.
    USUALLY, // We write it, but a file may lack it.
    ALWAYS,
} need;

static need only_if(bool condition, need then) {
    return condition ? then : NEVER;
}

enum { OUTSIDE_LAYERS = -1 };

typedef struct tensor_list {
    const pt_model_plan *model;
    need least;
    pt_tensor_plan *items; // NULL to count only.
    size_t count;
    int layer;
} tensor_list;

static const char *name_of(const pt_family_plan *family, pt_tensor_role role) {
    const char *own = role == PT_TENSOR_FEED_FORWARD_NORM ? family->feed_forward_norm
                      : role == PT_TENSOR_OUTPUT_NORM     ? family->output_norm
                                                          : NULL;
    return own ? own : names[role].gguf;
}

static const char *transformers_name_of(const pt_family_plan *family, pt_tensor_role role) {
    if (family == &pt_plan_lfm2 && lfm2_names[role])
        return lfm2_names[role];
    if (role == PT_TENSOR_FEED_FORWARD_NORM && family->has_post_norms)
        return "pre_feedforward_layernorm.weight";
    return names[role].transformers;
}

static void add(tensor_list *list, need needed, pt_tensor_plan planned) {
    if (needed < list->least)
        return;
    list->count++;
    if (!list->items)
        return;
    pt_tensor_plan *tensor = &list->items[list->count - 1];
    *tensor = planned;
    tensor->is_optional = needed != ALWAYS;
    const char *name = name_of(list->model->family, tensor->role);
    const char *transformers_name = transformers_name_of(list->model->family, tensor->role);
    const char *kind = tensor->is_bias ? ".bias" : pt_is_matrix(tensor) ? ".weight" : "";
    if (list->layer == OUTSIDE_LAYERS) {
        snprintf(tensor->name, PT_GGUF_NAME_SIZE, "%s%s", name, kind);
        snprintf(tensor->transformers_name, PT_GGUF_NAME_SIZE, "%s%s", transformers_name, kind);
        return;
    }
    tensor->layer = (uint32_t)list->layer;
    snprintf(tensor->name, PT_GGUF_NAME_SIZE, "blk.%d.%s%s", list->layer, name, kind);
    snprintf(tensor->transformers_name, PT_GGUF_NAME_SIZE, "model.layers.%d.%s%s", list->layer,
             transformers_name, kind);
}

static void add_rows(tensor_list *list, need needed, pt_tensor_role role, size_t row_length,
                     size_t rows) {
    add(list, needed, (pt_tensor_plan){.role = role, .row_length = row_length, .rows = rows});
}

static void add_vector(tensor_list *list, need needed, pt_tensor_role role, size_t length) {
    add_rows(list, needed, role, length, 1);
}

static void add_bias(tensor_list *list, need needed, pt_tensor_role role, size_t length) {
    add(list, needed,
        (pt_tensor_plan){.role = role, .is_bias = true, .row_length = length, .rows = 1});
}

static void add_linear(tensor_list *list, pt_tensor_role role, size_t row_length, size_t rows) {
    add_rows(list, ALWAYS, role, row_length, rows);
    add_bias(list, RARELY, role, rows);
}

static void add_attention(tensor_list *list, const pt_layer_plan *layer) {
    const pt_model_plan *model = list->model;
    const pt_family_plan *family = model->family;
    size_t width = model->width;
    size_t attended = (size_t)model->heads * layer->head_size;
    size_t queries = attended * (family->attention_gate == PT_GATED_BY_VALUE ? 2 : 1);
    size_t keys = (size_t)layer->kv_heads * layer->head_size;
    // A layer that shares may still carry the matrices that it does not use.
    need own = layer->keeper == (uint32_t)list->layer ? ALWAYS : RARELY;
    if (family->fuses_matrices) {
        add_rows(list, ALWAYS, PT_TENSOR_QUERY_KEY_VALUE, width, queries + 2 * keys);
    } else {
        add_rows(list, ALWAYS, PT_TENSOR_QUERY, width, queries);
        add_rows(list, own, PT_TENSOR_KEY, width, keys);
        // Where values are normalized, the keys' matrix may give them too.
        add_rows(list, own == ALWAYS && family->normalizes_values ? USUALLY : own, PT_TENSOR_VALUE,
                 width, keys);
        need bias = family->has_qkv_biases ? ALWAYS : RARELY;
        add_bias(list, bias, PT_TENSOR_QUERY, queries);
        add_bias(list, bias, PT_TENSOR_KEY, keys);
        add_bias(list, bias, PT_TENSOR_VALUE, keys);
    }
    add_rows(list, only_if(family->attention_gate == PT_GATED_BY_HEAD, ALWAYS), PT_TENSOR_HEAD_GATE,
             width, model->heads);
    add_vector(list, only_if(family->has_qk_norms, ALWAYS), PT_TENSOR_QUERY_NORM, layer->head_size);
    add_vector(list, only_if(family->has_qk_norms, own), PT_TENSOR_KEY_NORM, layer->head_size);
    add_linear(list, PT_TENSOR_ATTENTION_OUTPUT, attended, width);
}

static void add_convolution(tensor_list *list) {
    size_t width = list->model->width;
    add_rows(list, ALWAYS, PT_TENSOR_CONVOLUTION_INPUT, width, 3 * width);
    add_rows(list, ALWAYS, PT_TENSOR_CONVOLUTION_TAPS, list->model->taps, width);
    add_rows(list, ALWAYS, PT_TENSOR_CONVOLUTION_OUTPUT, width, width);
}

static void add_delta(tensor_list *list) {
    const pt_model_plan *model = list->model;
    size_t heads = model->delta.value_heads;
    size_t values = heads * model->delta.head_size;
    add_rows(list, USUALLY, PT_TENSOR_DELTA_INPUT, model->width, pt_delta_channels(model));
    add_rows(list, USUALLY, PT_TENSOR_DELTA_GATE, model->width, values);
    add_rows(list, USUALLY, PT_TENSOR_DELTA_STRENGTH, model->width, heads);
    add_rows(list, USUALLY, PT_TENSOR_DELTA_STEP, model->width, heads);
    // Newer files have those four as two.
    add_rows(list, RARELY, PT_TENSOR_DELTA_INPUT_GATE, model->width,
             pt_delta_channels(model) + values);
    add_rows(list, RARELY, PT_TENSOR_DELTA_STRENGTH_STEP, model->width, 2 * heads);
    add_rows(list, ALWAYS, PT_TENSOR_DELTA_TAPS, model->taps, pt_delta_channels(model));
    add_vector(list, ALWAYS, PT_TENSOR_DELTA_STEP_BIAS, heads);
    add_vector(list, ALWAYS, PT_TENSOR_DELTA_RATES, heads);
    add_vector(list, ALWAYS, PT_TENSOR_DELTA_NORM, model->delta.head_size);
    add_rows(list, ALWAYS, PT_TENSOR_DELTA_OUTPUT, values, model->width);
}

static void add_layer(tensor_list *list) {
    const pt_model_plan *model = list->model;
    const pt_family_plan *family = model->family;
    pt_layer_plan layer = pt_plan_layer(model, (uint32_t)list->layer);
    size_t width = model->width;
    need post_norm = only_if(family->has_post_norms, family->recurrence ? USUALLY : ALWAYS);
    add_vector(list, ALWAYS, PT_TENSOR_MIXER_NORM, width);
    if (layer.mixer == PT_MIX_CONVOLUTION)
        add_convolution(list);
    else if (layer.mixer == PT_MIX_DELTA)
        add_delta(list);
    else
        add_attention(list, &layer);
    add_vector(list, post_norm, PT_TENSOR_MIXER_POST_NORM, width);

    add_vector(list, ALWAYS, PT_TENSOR_FEED_FORWARD_NORM, width);
    if (family->fuses_matrices) {
        add_rows(list, ALWAYS, PT_TENSOR_GATE_UP, width, 2 * (size_t)layer.feed_forward);
    } else {
        add_linear(list, PT_TENSOR_GATE, width, layer.feed_forward);
        add_linear(list, PT_TENSOR_UP, width, layer.feed_forward);
    }
    add_linear(list, PT_TENSOR_DOWN, layer.feed_forward, width);
    add_vector(list, post_norm, PT_TENSOR_FEED_FORWARD_POST_NORM, width);

    need input = only_if(model->layer_input, ALWAYS);
    add_rows(list, input, PT_TENSOR_INPUT_GATE, width, model->layer_input);
    add_rows(list, input, PT_TENSOR_INPUT_OUTPUT, model->layer_input, width);
    add_vector(list, input, PT_TENSOR_INPUT_POST_NORM, width);
    add_vector(list, only_if(family->has_layer_scales, USUALLY), PT_TENSOR_LAYER_SCALE, 1);
}

static void add_rope_factors(tensor_list *list) {
    const pt_model_plan *model = list->model;
    pt_rope_scaling_plan scaling = model->rope.scaling;
    size_t pairs = pt_plan_rotated(model, PT_MIX_ATTENTION) / 2;
    bool has_one_set = scaling == PT_PLAN_ROPE_LLAMA3 || scaling == PT_PLAN_ROPE_PROPORTIONAL;
    need two_sets = scaling == PT_PLAN_ROPE_LONG ? USUALLY : RARELY;
    add_vector(list, has_one_set ? USUALLY : RARELY, PT_TENSOR_ROPE_FACTORS, pairs);
    add_vector(list, two_sets, PT_TENSOR_ROPE_LONG_FACTORS, pairs);
    add_vector(list, two_sets, PT_TENSOR_ROPE_SHORT_FACTORS, pairs);
}

static size_t list_tensors(const pt_model_plan *model, need least, pt_tensor_plan *items) {
    tensor_list list = {.model = model, .least = least, .items = items, .layer = OUTSIDE_LAYERS};
    add_rope_factors(&list);
    add_rows(&list, ALWAYS, PT_TENSOR_EMBEDDING, model->width, model->vocabulary);
    need input = only_if(model->layer_input, ALWAYS);
    size_t inputs = (size_t)model->layers * model->layer_input;
    add_rows(&list, input, PT_TENSOR_LAYER_EMBEDDINGS, inputs, model->vocabulary);
    add_rows(&list, input, PT_TENSOR_LAYER_PROJECTIONS, model->width, inputs);
    add_vector(&list, input, PT_TENSOR_LAYER_PROJECTION_NORM, model->layer_input);
    for (list.layer = 0; list.layer < (int)model->layers; list.layer++)
        add_layer(&list);
    list.layer = OUTSIDE_LAYERS;
    add_vector(&list, ALWAYS, PT_TENSOR_OUTPUT_NORM, model->width);
    add_rows(&list, only_if(model->has_output, ALWAYS), PT_TENSOR_OUTPUT, model->width,
             model->vocabulary);
    add_bias(&list, RARELY, PT_TENSOR_OUTPUT, model->vocabulary);
    return list.count;
}

static pt_tensor_plan *plan_tensors(const pt_model_plan *model, need least, size_t *count,
                                    pt_error *error) {
    pt_tensor_plan *tensors = pt_allocate(list_tensors(model, least, NULL), sizeof *tensors, error);
    if (tensors)
        *count = list_tensors(model, least, tensors);
    return tensors;
}

pt_tensor_plan *pt_plan_tensors(const pt_model_plan *model, size_t *count, pt_error *error) {
    return plan_tensors(model, USUALLY, count, error);
}

pt_tensor_plan *pt_plan_possible_tensors(const pt_model_plan *model, size_t *count,
                                         pt_error *error) {
    return plan_tensors(model, RARELY, count, error);
}
