// The tensors of a model: the one list by which files are written, converted, checked and read.
#pragma once

#include "gguf/model_plan.h"
#include "gguf/tensor_type.h"

typedef enum pt_tensor_role {
    // Matrices.
    PT_TENSOR_EMBEDDING,
    PT_TENSOR_OUTPUT,
    PT_TENSOR_LAYER_EMBEDDINGS,
    PT_TENSOR_LAYER_PROJECTIONS,
    PT_TENSOR_QUERY,
    PT_TENSOR_KEY,
    PT_TENSOR_VALUE,
    PT_TENSOR_QUERY_KEY_VALUE,
    PT_TENSOR_HEAD_GATE,
    PT_TENSOR_ATTENTION_OUTPUT,
    PT_TENSOR_CONVOLUTION_INPUT,
    PT_TENSOR_CONVOLUTION_OUTPUT,
    PT_TENSOR_DELTA_INPUT,
    PT_TENSOR_DELTA_GATE,
    PT_TENSOR_DELTA_STRENGTH,
    PT_TENSOR_DELTA_STEP,
    PT_TENSOR_DELTA_INPUT_GATE,
    PT_TENSOR_DELTA_STRENGTH_STEP,
    PT_TENSOR_DELTA_OUTPUT,
    PT_TENSOR_GATE,
    PT_TENSOR_UP,
    PT_TENSOR_GATE_UP,
    PT_TENSOR_DOWN,
    PT_TENSOR_INPUT_GATE,
    PT_TENSOR_INPUT_OUTPUT,
    // Norms of the residual, or of what joins it.
    PT_TENSOR_MIXER_NORM,
    PT_TENSOR_MIXER_POST_NORM,
    PT_TENSOR_FEED_FORWARD_NORM,
    PT_TENSOR_FEED_FORWARD_POST_NORM,
    PT_TENSOR_INPUT_POST_NORM,
    PT_TENSOR_OUTPUT_NORM,
    // Norms of a head, or of a layer's own embedding.
    PT_TENSOR_QUERY_NORM,
    PT_TENSOR_KEY_NORM,
    PT_TENSOR_DELTA_NORM,
    PT_TENSOR_LAYER_PROJECTION_NORM,
    // The rest.
    PT_TENSOR_CONVOLUTION_TAPS,
    PT_TENSOR_DELTA_TAPS,
    PT_TENSOR_DELTA_RATES,
    PT_TENSOR_DELTA_STEP_BIAS,
    PT_TENSOR_LAYER_SCALE,
    PT_TENSOR_ROPE_FACTORS,
    PT_TENSOR_ROPE_SHORT_FACTORS,
    PT_TENSOR_ROPE_LONG_FACTORS,
    PT_TENSOR_ROLES
} pt_tensor_role;

typedef struct pt_tensor_plan {
    char name[PT_GGUF_NAME_SIZE];
    char transformers_name[PT_GGUF_NAME_SIZE];
    pt_tensor_role role;
    bool is_bias; // Of the role's matrix.
    bool is_optional;
    uint32_t layer;
    size_t row_length, rows;
    pt_tensor_type type; // F32 until a mix chooses.
} pt_tensor_plan;

// The others are small, and always F32.
static inline bool pt_is_matrix(const pt_tensor_plan *tensor) {
    return tensor->role < PT_TENSOR_MIXER_NORM && !tensor->is_bias;
}

// Lists the tensors to write, in the order that they are used. The caller frees them.
pt_tensor_plan *pt_plan_tensors(const pt_model_plan *model, size_t *count, pt_error *error);

// Also lists the optional ones that another's file of these sizes may have.
pt_tensor_plan *pt_plan_possible_tensors(const pt_model_plan *model, size_t *count,
                                         pt_error *error);
