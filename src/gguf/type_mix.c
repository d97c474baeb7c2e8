#include "gguf/type_mix.h"

#include <stdlib.h>

#include "base/numbers.h"

static const pt_type_mix mixes[] = {
    {"Q4_0", 2, PT_TYPE_Q4_0},      {"Q4_1", 3, PT_TYPE_Q4_1},  {"Q5_0", 8, PT_TYPE_Q5_0},
    {"Q5_1", 9, PT_TYPE_Q5_1},      {"Q8_0", 7, PT_TYPE_Q8_0},  {"Q4_K_M", 15, PT_TYPE_Q4_K},
    {"Q5_K_M", 17, PT_TYPE_Q5_K},   {"Q6_K", 18, PT_TYPE_Q6_K}, {"IQ4_NL", 25, PT_TYPE_IQ4_NL},
    {"IQ4_XS", 30, PT_TYPE_IQ4_XS}, {"F16", 1, PT_TYPE_F16},    {"BF16", 32, PT_TYPE_BF16},
    {"F32", 0, PT_TYPE_F32},
};

const pt_type_mix *pt_type_mix_find(pt_span name, pt_error *error) {
    for (size_t i = 0; i < PT_COUNT(mixes); i++)
        if (pt_span_is_any_case(name, mixes[i].name))
            return &mixes[i];
    pt_error_set(error, "the quantization \"%.*s\" is not one of", PT_SPAN_ARGUMENTS(name));
    for (size_t i = 0; i < PT_COUNT(mixes); i++)
        pt_error_set(error, "%s%s %s", error->message, i ? "," : "", mixes[i].name);
    return NULL;
}

const char *pt_type_mix_label(uint32_t file_type) {
    for (size_t i = 0; i < PT_COUNT(mixes); i++)
        if (mixes[i].file_type == file_type)
            return mixes[i].name;
    // We read these two, but never write them.
    return file_type == 14 ? "Q4_K_S" : file_type == 16 ? "Q5_K_S" : NULL;
}

// The first and last eighths of the layers, and every third one between them.
static bool gets_more_bits(uint32_t layer, uint32_t layers) {
    return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

// llama-quantize takes a DeltaNet's input for a matrix of values too.
static bool makes_values(const pt_model_plan *model, uint32_t layer) {
    pt_layer_plan plan = pt_plan_layer(model, layer);
    return plan.mixer != PT_MIX_CONVOLUTION && plan.keeper == layer;
}

static uint32_t value_layers_before(const pt_model_plan *model, uint32_t end) {
    uint32_t count = 0;
    for (uint32_t layer = 0; layer < end; layer++)
        count += makes_values(model, layer);
    return count;
}

// It asks the first layer, whatever its kind.
static bool has_large_groups(const pt_model_plan *model) {
    pt_layer_plan first = pt_plan_layer(model, 0);
    uint32_t kv_heads = first.mixer == PT_MIX_DELTA ? model->kv_heads : first.kv_heads;
    return kv_heads && model->heads / kv_heads >= 4;
}

static pt_tensor_type preferred_type(pt_tensor_type usual, const pt_model_plan *model,
                                     const pt_tensor_plan *tensor) {
    pt_tensor_role role = tensor->role;
    bool is_table = role == PT_TENSOR_EMBEDDING || role == PT_TENSOR_LAYER_EMBEDDINGS;
    bool is_output = model->has_output ? role == PT_TENSOR_OUTPUT : is_table;
    bool is_value = role == PT_TENSOR_VALUE || role == PT_TENSOR_QUERY_KEY_VALUE ||
                    role == PT_TENSOR_DELTA_INPUT;
    bool is_down = role == PT_TENSOR_DOWN;
    if (is_output && usual != PT_TYPE_Q8_0)
        return PT_TYPE_Q6_K;
    if ((usual == PT_TYPE_Q4_K || usual == PT_TYPE_Q5_K) &&
        ((is_down && gets_more_bits(tensor->layer, model->layers)) ||
         (is_value && gets_more_bits(value_layers_before(model, tensor->layer),
                                     value_layers_before(model, model->layers)))))
        return PT_TYPE_Q6_K;
    if ((usual == PT_TYPE_IQ4_NL || usual == PT_TYPE_IQ4_XS) &&
        ((is_value && has_large_groups(model)) || (is_down && tensor->layer < model->layers / 8)))
        return PT_TYPE_Q5_K;
    return usual;
}

static pt_tensor_type with_smaller_blocks(pt_tensor_type type) {
    switch (type) {
    case PT_TYPE_Q4_K:
        return PT_TYPE_Q5_0;
    case PT_TYPE_Q5_K:
        return PT_TYPE_Q5_1;
    case PT_TYPE_Q6_K:
        return PT_TYPE_Q8_0;
    case PT_TYPE_IQ4_XS:
        return PT_TYPE_IQ4_NL;
    default:
        return PT_TYPE_F16;
    }
}

pt_tensor_type pt_type_mix_choose(const pt_type_mix *mix, const pt_model_plan *model,
                                  const pt_tensor_plan *tensor) {
    if (!pt_is_matrix(tensor))
        return PT_TYPE_F32;
    if (tensor->role == PT_TENSOR_LAYER_PROJECTIONS) // It is left as it was published.
        return PT_TYPE_BF16;
    if (pt_type_block_values(mix->type) == 1)
        return mix->type;
    pt_tensor_type type = preferred_type(mix->type, model, tensor);
    while (tensor->row_length % pt_type_block_values(type) != 0)
        type = with_smaller_blocks(type);
    return type;
}

bool pt_type_mix_bytes(const pt_type_mix *mix, const pt_model_plan *model, uint64_t *bytes,
                       pt_error *error) {
    size_t count;
    pt_tensor_plan *tensors = pt_plan_tensors(model, &count, error);
    if (!tensors)
        return false;
    *bytes = 0;
    for (const pt_tensor_plan *tensor = tensors; tensor < tensors + count; tensor++)
        *bytes += pt_type_bytes(pt_type_mix_choose(mix, model, tensor),
                                tensor->rows * tensor->row_length);
    free(tensors);
    return true;
}
