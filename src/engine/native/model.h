// A model as the native engine runs it: its plan, and its tensors by role.
#pragma once

#include "engine/native/rope.h"
#include "gguf/plan_reader.h"
#include "gguf/tensor_plan.h"
#include "kernels/matrix.h"

// A layer's linear that the model lacks has no rows.
typedef struct pt_linear {
    pt_tensor source; // Its rows in the file, which may be part of a tensor.
    pt_matrix matrix; // Its data is set by pt_weights_load.
    float *bias;      // NULL, or padded to whole chunks.
} pt_linear;

typedef enum pt_linear_role {
    PT_HEAD_GATE,
    PT_QUERY,
    PT_KEY,
    PT_VALUE,
    PT_MIXER_OUTPUT,
    PT_GATE,
    PT_UP,
    PT_DOWN,
    PT_LAYER_PROJECTION,
    PT_INPUT_GATE,
    PT_INPUT_OUTPUT,
    PT_LINEAR_ROLES,
} pt_linear_role;

// A mixer's inputs are the roles before its output. A recurrent one has these in their place.
#define PT_MIXER_INPUTS PT_MIXER_OUTPUT
#define PT_RECURRENT_INPUT PT_HEAD_GATE
#define PT_DELTA_GATE PT_QUERY
#define PT_DELTA_STRENGTH PT_KEY
#define PT_DELTA_STEP PT_VALUE

typedef struct pt_layer {
    pt_layer_plan plan;
    pt_linear linears[PT_LINEAR_ROLES];
    // NULL where it has none. Taps are [chunk of channels][tap][64].
    float *vectors[PT_TENSOR_ROLES];
} pt_layer;

typedef struct pt_model {
    pt_model_plan plan;
    pt_ropes ropes;
    const pt_tensor *embedding, *layer_embeddings;
    pt_layer *layers;
    float *vectors[PT_TENSOR_ROLES]; // Those outside the layers.
    pt_linear output;
    int32_t *suppressed; // Tokens that no reply may have, such as the marks around an image.
    size_t suppressed_count;
    float ones[PT_MAX_HEAD_SIZE]; // The weights of a norm that has none.
} pt_model;

// Layers with sizes, and no tensors yet. Free it even after a failure.
bool pt_model_create(pt_model *model, const pt_model_plan *plan, pt_error *error);
void pt_model_free(pt_model *model);

// Makes a planned matrix one or more of the model's linears. `stored` needs only its type.
void pt_model_place_matrix(pt_model *model, const pt_tensor_plan *planned, const pt_tensor *stored);

// The linear that a matrix of this role starts in; NULL for a table of embeddings.
pt_linear *pt_model_linear_for(pt_model *model, const pt_tensor_plan *planned);

// Every layer's linears in order, then the output.
static inline size_t pt_model_linear_count(const pt_model *model) {
    return (size_t)model->plan.layers * PT_LINEAR_ROLES + 1;
}

pt_linear *pt_model_linear(pt_model *model, size_t index);

// The last layer that keeps state. What follows its mixer's input matters only for logits.
size_t pt_model_last_keeper(const pt_model *model);

// A mixer's inputs lie side by side in one row, each in whole chunks. This is where one starts.
size_t pt_layer_input_start(const pt_layer *layer, pt_linear_role role);

void pt_model_embed(const pt_model *model, size_t token, float *values);
void pt_model_embed_for_layer(const pt_model *model, size_t token, size_t layer, float *values);

// A table that is not tied is read from the model's file, and would slowly become resident.
void pt_model_release_embeddings(const pt_model *model);
