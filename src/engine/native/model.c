#include "engine/native/model.h"

#include <math.h>
#include <stdlib.h>

bool pt_model_create(pt_model *model, const pt_model_plan *plan, pt_error *error) {
    *model =
        (pt_model){.plan = *plan, .layers = pt_allocate(plan->layers, sizeof(pt_layer), error)};
    for (uint32_t index = 0; model->layers && index < plan->layers; index++)
        model->layers[index].plan = pt_plan_layer(plan, index);
    for (size_t i = 0; i < PT_COUNT(model->ones); i++)
        model->ones[i] = 1;
    return model->layers != NULL;
}

static void free_vectors(float **vectors) {
    for (size_t role = 0; role < PT_TENSOR_ROLES; role++)
        free(vectors[role]);
}

void pt_model_free(pt_model *model) {
    for (size_t index = 0; model->layers && index < model->plan.layers; index++)
        free_vectors(model->layers[index].vectors);
    for (size_t index = 0; model->layers && index < pt_model_linear_count(model); index++)
        free(pt_model_linear(model, index)->bias);
    free_vectors(model->vectors);
    free(model->layers);
    free(model->suppressed);
    *model = (pt_model){0};
}

pt_linear *pt_model_linear_for(pt_model *model, const pt_tensor_plan *planned) {
    static const pt_linear_role roles[PT_TENSOR_ROLES] = {
        [PT_TENSOR_LAYER_PROJECTIONS] = PT_LAYER_PROJECTION,
        [PT_TENSOR_QUERY] = PT_QUERY,
        [PT_TENSOR_KEY] = PT_KEY,
        [PT_TENSOR_VALUE] = PT_VALUE,
        [PT_TENSOR_QUERY_KEY_VALUE] = PT_QUERY,
        [PT_TENSOR_HEAD_GATE] = PT_HEAD_GATE,
        [PT_TENSOR_ATTENTION_OUTPUT] = PT_MIXER_OUTPUT,
        [PT_TENSOR_CONVOLUTION_INPUT] = PT_RECURRENT_INPUT,
        [PT_TENSOR_CONVOLUTION_OUTPUT] = PT_MIXER_OUTPUT,
        [PT_TENSOR_DELTA_INPUT] = PT_RECURRENT_INPUT,
        [PT_TENSOR_DELTA_GATE] = PT_DELTA_GATE,
        [PT_TENSOR_DELTA_STRENGTH] = PT_DELTA_STRENGTH,
        [PT_TENSOR_DELTA_STEP] = PT_DELTA_STEP,
        [PT_TENSOR_DELTA_INPUT_GATE] = PT_RECURRENT_INPUT,
        [PT_TENSOR_DELTA_STRENGTH_STEP] = PT_DELTA_STRENGTH,
        [PT_TENSOR_DELTA_OUTPUT] = PT_MIXER_OUTPUT,
        [PT_TENSOR_GATE] = PT_GATE,
        [PT_TENSOR_UP] = PT_UP,
        [PT_TENSOR_GATE_UP] = PT_GATE,
        [PT_TENSOR_DOWN] = PT_DOWN,
        [PT_TENSOR_INPUT_GATE] = PT_INPUT_GATE,
        [PT_TENSOR_INPUT_OUTPUT] = PT_INPUT_OUTPUT,
    };
    switch (planned->role) {
    case PT_TENSOR_OUTPUT:
        return &model->output;
    case PT_TENSOR_EMBEDDING:
        return model->plan.has_output ? NULL : &model->output;
    case PT_TENSOR_LAYER_EMBEDDINGS:
        return NULL;
    default:
        return &model->layers[planned->layer].linears[roles[planned->role]];
    }
}

// Gives the linear the next rows of what is left of a tensor.
static void take_rows(pt_linear *linear, pt_tensor *rest, size_t rows) {
    linear->matrix = (pt_matrix){.type = rest->type, .rows = rows, .columns = rest->shape[0]};
    linear->source = *rest;
    linear->source.size = rows * pt_type_bytes(rest->type, rest->shape[0]);
    if (rest->data)
        rest->data += linear->source.size;
}

void pt_model_place_matrix(pt_model *model, const pt_tensor_plan *planned,
                           const pt_tensor *stored) {
    pt_linear *linear = pt_model_linear_for(model, planned);
    const pt_layer_plan *layer = &model->layers[planned->layer].plan;
    size_t keys = (size_t)layer->kv_heads * layer->head_size;
    pt_tensor rest = *stored;
    rest.shape[0] = planned->row_length;
    if (planned->role == PT_TENSOR_QUERY_KEY_VALUE) {
        take_rows(linear, &rest, planned->rows - 2 * keys);
        take_rows(linear + 1, &rest, keys);
        take_rows(linear + 2, &rest, keys);
    } else if (planned->role == PT_TENSOR_DELTA_INPUT_GATE) {
        take_rows(linear, &rest, pt_delta_channels(&model->plan));
        take_rows(linear + 1, &rest, planned->rows - linear->matrix.rows);
    } else if (planned->role == PT_TENSOR_GATE_UP ||
               planned->role == PT_TENSOR_DELTA_STRENGTH_STEP) {
        take_rows(linear, &rest, planned->rows / 2);
        take_rows(linear + 1, &rest, planned->rows / 2);
    } else if (planned->role == PT_TENSOR_LAYER_PROJECTIONS) {
        for (size_t index = 0; index < model->plan.layers; index++)
            take_rows(&model->layers[index].linears[PT_LAYER_PROJECTION], &rest,
                      model->plan.layer_input);
    } else if (planned->role == PT_TENSOR_KEY || planned->role == PT_TENSOR_VALUE) {
        if (layer->keeper == planned->layer)
            take_rows(linear, &rest, planned->rows);
    } else if (linear) {
        take_rows(linear, &rest, planned->rows);
    }
}

pt_linear *pt_model_linear(pt_model *model, size_t index) {
    size_t layer = index / PT_LINEAR_ROLES;
    return layer < model->plan.layers ? &model->layers[layer].linears[index % PT_LINEAR_ROLES]
                                      : &model->output;
}

size_t pt_model_last_keeper(const pt_model *model) {
    size_t last = model->plan.layers - 1;
    while (model->layers[last].plan.keeper != last)
        last--;
    return last;
}

size_t pt_layer_input_start(const pt_layer *layer, pt_linear_role role) {
    size_t start = 0;
    for (size_t before = 0; before < role; before++)
        start += pt_matrix_chunks(&layer->linears[before].matrix) * PT_CHUNK_ROWS;
    return start;
}

static void read_table(const pt_tensor *table, size_t first, size_t count, float *values) {
    pt_type_to_floats(table->type, table->data + pt_type_bytes(table->type, first), count, values);
}

void pt_model_embed(const pt_model *model, size_t token, float *values) {
    size_t width = model->plan.width;
    // A tied table is already resident as the output matrix; the file's copy would double it.
    if (model->plan.has_output)
        read_table(model->embedding, token * width, width, values);
    else
        pt_matrix_row(&model->output.matrix, token, values);
    if (!model->plan.family->scales_embedding)
        return;
    float scale = sqrtf((float)width);
    for (size_t i = 0; i < width; i++)
        values[i] *= scale;
}

void pt_model_embed_for_layer(const pt_model *model, size_t token, size_t layer, float *values) {
    size_t width = model->plan.layer_input;
    read_table(model->layer_embeddings, (token * model->plan.layers + layer) * width, width,
               values);
}

void pt_model_release_embeddings(const pt_model *model) {
    if (model->plan.has_output)
        pt_release_mapped(model->embedding->data, model->embedding->size);
    if (model->layer_embeddings)
        pt_release_mapped(model->layer_embeddings->data, model->layer_embeddings->size);
}
