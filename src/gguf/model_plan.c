#include "gguf/model_plan.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

const pt_family_plan pt_plan_llama = {.architecture = "llama", .rotates_neighbours = true};
const pt_family_plan pt_plan_qwen2 = {.architecture = "qwen2", .has_qkv_biases = true};
const pt_family_plan pt_plan_qwen3 = {.architecture = "qwen3", .has_qk_norms = true};

const pt_family_plan *pt_family_find(const char *kind, pt_span name, pt_error *error) {
    static const pt_family_plan *const families[] = {&pt_plan_llama, &pt_plan_qwen2,
                                                     &pt_plan_qwen3};
    for (size_t i = 0; i < PT_COUNT(families); i++)
        if (pt_span_is(name, families[i]->architecture))
            return families[i];
    pt_error_set(error, "the %s '%.*s' is not supported, only", kind, PT_SPAN_ARGUMENTS(name));
    for (size_t i = 0; i < PT_COUNT(families); i++)
        pt_error_set(error, "%s%s %s", error->message, i ? "," : "", families[i]->architecture);
    error->cause = PT_CAUSE_UNSUPPORTED;
    return NULL;
}

void pt_vocabulary_plan_free(pt_vocabulary_plan *vocabulary) {
    free(vocabulary->tokens);
    free(vocabulary->types);
    free(vocabulary->scores);
    free(vocabulary->merges);
    free(vocabulary->text);
}

enum { OUTSIDE_LAYERS = -1 };

typedef struct tensor_list {
    pt_tensor_plan *items; // NULL to count only.
    size_t count;
    int layer;
} tensor_list;

static void add(tensor_list *list, const char *name, const char *transformers_name,
                pt_tensor_role role, size_t row_length, size_t rows) {
    list->count++;
    if (!list->items)
        return;
    pt_tensor_plan *tensor = &list->items[list->count - 1];
    *tensor = (pt_tensor_plan){.role = role, .row_length = row_length, .rows = rows};
    const char *kind = role == PT_TENSOR_BIAS ? "bias" : "weight";
    if (list->layer == OUTSIDE_LAYERS) {
        snprintf(tensor->name, PT_GGUF_NAME_SIZE, "%s.%s", name, kind);
        snprintf(tensor->transformers_name, PT_GGUF_NAME_SIZE, "%s.%s", transformers_name, kind);
        return;
    }
    tensor->layer = (uint32_t)list->layer;
    snprintf(tensor->name, PT_GGUF_NAME_SIZE, "blk.%d.%s.%s", list->layer, name, kind);
    snprintf(tensor->transformers_name, PT_GGUF_NAME_SIZE, "model.layers.%d.%s.%s", list->layer,
             transformers_name, kind);
}

static void add_layer(tensor_list *list, const pt_model_plan *model) {
    size_t width = model->width;
    size_t queries = (size_t)model->heads * model->head_size;
    size_t keys = (size_t)model->kv_heads * model->head_size;
    add(list, "attn_norm", "input_layernorm", PT_TENSOR_NORM, width, 1);
    add(list, "attn_q", "self_attn.q_proj", PT_TENSOR_QUERY, width, queries);
    add(list, "attn_k", "self_attn.k_proj", PT_TENSOR_KEY, width, keys);
    add(list, "attn_v", "self_attn.v_proj", PT_TENSOR_VALUE, width, keys);
    if (model->family->has_qkv_biases) {
        add(list, "attn_q", "self_attn.q_proj", PT_TENSOR_BIAS, queries, 1);
        add(list, "attn_k", "self_attn.k_proj", PT_TENSOR_BIAS, keys, 1);
        add(list, "attn_v", "self_attn.v_proj", PT_TENSOR_BIAS, keys, 1);
    }
    if (model->family->has_qk_norms) {
        add(list, "attn_q_norm", "self_attn.q_norm", PT_TENSOR_HEAD_NORM, model->head_size, 1);
        add(list, "attn_k_norm", "self_attn.k_norm", PT_TENSOR_HEAD_NORM, model->head_size, 1);
    }
    add(list, "attn_output", "self_attn.o_proj", PT_TENSOR_OTHER_MATRIX, queries, width);
    add(list, "ffn_norm", "post_attention_layernorm", PT_TENSOR_NORM, width, 1);
    add(list, "ffn_gate", "mlp.gate_proj", PT_TENSOR_OTHER_MATRIX, width, model->feed_forward);
    add(list, "ffn_up", "mlp.up_proj", PT_TENSOR_OTHER_MATRIX, width, model->feed_forward);
    add(list, "ffn_down", "mlp.down_proj", PT_TENSOR_DOWN, model->feed_forward, width);
}

static size_t list_tensors(const pt_model_plan *model, pt_tensor_plan *items) {
    tensor_list list = {.items = items, .layer = OUTSIDE_LAYERS};
    if (model->rope.scaling == PT_PLAN_ROPE_LLAMA3)
        add(&list, "rope_freqs", "", PT_TENSOR_ROPE_FACTORS, model->head_size / 2, 1);
    add(&list, "token_embd", "model.embed_tokens", PT_TENSOR_EMBEDDING, model->width,
        model->vocabulary);
    for (list.layer = 0; list.layer < (int)model->layers; list.layer++)
        add_layer(&list, model);
    list.layer = OUTSIDE_LAYERS;
    add(&list, "output_norm", "model.norm", PT_TENSOR_NORM, model->width, 1);
    if (model->has_output)
        add(&list, "output", "lm_head", PT_TENSOR_OUTPUT, model->width, model->vocabulary);
    return list.count;
}

pt_tensor_plan *pt_plan_tensors(const pt_model_plan *model, size_t *count, pt_error *error) {
    pt_tensor_plan *tensors = pt_allocate(list_tensors(model, NULL), sizeof *tensors, error);
    if (tensors)
        *count = list_tensors(model, tensors);
    return tensors;
}
