// A model as the native engine runs it: its sizes, and its tensors by role.
#pragma once

#include "engine/native/rope.h"
#include "gguf/reader.h"
#include "kernels/matrix.h"

enum { PT_MAX_HEAD_SIZE = 256 };

typedef struct pt_linear {
    const pt_tensor *tensor;
    pt_matrix matrix; // Its data is set by pt_weights_load.
    float *bias;      // NULL, or padded to whole chunks.
} pt_linear;

typedef enum pt_linear_role {
    PT_QUERY,
    PT_KEY,
    PT_VALUE,
    PT_ATTENTION_OUTPUT,
    PT_GATE,
    PT_UP,
    PT_DOWN,
    PT_LINEAR_ROLES
} pt_linear_role;

typedef struct pt_layer {
    float *attention_norm;
    float *query_norm, *key_norm; // Of each head; NULL in families without them.
    float *feed_forward_norm;
    pt_linear linears[PT_LINEAR_ROLES];
} pt_layer;

typedef struct pt_model {
    const char *architecture;
    uint32_t layer_count, width, feed_forward, heads, kv_heads, head_size, trained_context;
    size_t vocabulary;
    float norm_epsilon;
    pt_rope rope;
    const pt_tensor *embedding;
    pt_layer *layers;
    float *output_norm;
    pt_linear output;
} pt_model;

// `file` must outlive the model. Free it even after a failure.
bool pt_model_read(pt_model *model, const pt_gguf *file, pt_error *error);
void pt_model_free(pt_model *model);

// Always false.
bool pt_model_refuse_numbers(const pt_gguf *file, const pt_tensor *tensor, pt_error *error);

// Every layer's linears in order, then the output.
static inline size_t pt_model_linear_count(const pt_model *model) {
    return (size_t)model->layer_count * PT_LINEAR_ROLES + 1;
}

pt_linear *pt_model_linear(pt_model *model, size_t index);

void pt_model_embed(const pt_model *model, size_t token, float *values);

// A table that is not tied is read from the model's file, and would slowly become resident.
void pt_model_release_embeddings(const pt_model *model);
