#include "engine/native/model_reader.h"

#include <math.h>
#include <stdlib.h>

enum { GATED_AT_ONCE = 16 }; // The gate kernel takes multiples of this.

typedef struct reader {
    const pt_gguf *file;
    pt_model *model;
    pt_tensor_plan *planned;
    size_t count;
    pt_error *error;
} reader;

static bool check_recurrence(const reader *from) {
    const pt_model_plan *plan = &from->model->plan;
    uint32_t size = plan->delta.head_size;
    bool fits = plan->family->recurrence == PT_MIX_DELTA
                    ? (size == 64 || size == 128 || size == 256) &&
                          plan->delta.value_heads % plan->delta.key_heads == 0 &&
                          plan->head_size % GATED_AT_ONCE == 0
                    : plan->width % PT_CHUNK_ROWS == 0;
    return !plan->family->recurrence || (fits && plan->taps >= 2 && plan->taps <= PT_MAX_TAPS) ||
           PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED,
                     "%s has layers of a size that no kernel takes", pt_gguf_path(from->file));
}

static int compare_names(const void *one, const void *other) {
    return strcmp(one, other);
}

// Ignoring a tensor would give wrong answers with no sign of it.
static bool check_all_known(const reader *from) {
    char(*names)[PT_GGUF_NAME_SIZE] = pt_allocate(from->count, sizeof *names, from->error);
    if (!names)
        return false;
    for (size_t i = 0; i < from->count; i++)
        memcpy(names[i], from->planned[i].name, sizeof *names);
    qsort(names, from->count, sizeof *names, compare_names);
    bool known = true;
    for (size_t i = 0; known && i < pt_gguf_tensor_count(from->file); i++) {
        const pt_tensor *tensor = pt_gguf_tensor_at(from->file, i);
        known = bsearch(tensor->name, names, from->count, sizeof *names, compare_names) ||
                pt_is_in_drafting_layer(from->file, tensor) ||
                PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED,
                          "%s: tensor %s is no part of a plain %s model", pt_gguf_path(from->file),
                          tensor->name, from->model->plan.family->architecture);
    }
    free(names);
    return known;
}

static bool check_shape(const reader *from, const pt_tensor_plan *planned,
                        const pt_tensor *tensor) {
    size_t rows = tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
    return (tensor->shape[0] == planned->row_length && tensor->shape[1] == rows &&
            rows == planned->rows) ||
           PT_FAIL(from->error, "%s: tensor %s is %zu by %zu, but the model needs %zu by %zu",
                   pt_gguf_path(from->file), tensor->name, tensor->shape[0], rows,
                   planned->row_length, planned->rows);
}

bool pt_model_refuse_numbers(const pt_gguf *file, const pt_tensor *tensor, pt_error *error) {
    return PT_FAIL(error, "%s is damaged: tensor %s has a value that is not a finite number",
                   pt_gguf_path(file), tensor->name);
}

// The file has each channel's taps together, and the kernel wants each tap's channels.
static void gather_taps(const pt_tensor *tensor, float *values) {
    size_t taps = tensor->shape[0];
    for (size_t channel = 0; channel < tensor->shape[1]; channel++) {
        float own[PT_MAX_TAPS];
        pt_type_to_floats(tensor->type, tensor->data + pt_type_bytes(tensor->type, channel * taps),
                          taps, own);
        size_t lane = channel % PT_CHUNK_ROWS;
        for (size_t tap = 0; tap < taps; tap++)
            values[(channel - lane) * taps + tap * PT_CHUNK_ROWS + lane] = own[tap];
    }
}

static bool read_vector(const reader *from, const pt_tensor *tensor, float **values) {
    size_t count = tensor->shape[0] * tensor->shape[1];
    *values = pt_allocate(pt_round_up(count, PT_CHUNK_ROWS), sizeof **values, from->error);
    if (!*values)
        return false;
    if (tensor->shape[1] > 1)
        gather_taps(tensor, *values);
    else
        pt_type_to_floats(tensor->type, tensor->data, count, *values);
    for (size_t i = 0; i < count; i++)
        if (!isfinite((*values)[i]))
            return pt_model_refuse_numbers(from->file, tensor, from->error);
    return true;
}

static bool read_tensor(const reader *from, const pt_tensor_plan *planned) {
    pt_model *model = from->model;
    const pt_tensor *tensor = pt_gguf_find_tensor(from->file, planned->name);
    if (!tensor)
        return planned->is_optional ||
               PT_FAIL(from->error, "%s has no tensor %s", pt_gguf_path(from->file), planned->name);
    if (!check_shape(from, planned, tensor))
        return false;
    if (planned->is_bias)
        return read_vector(from, tensor, &pt_model_linear_for(model, planned)->bias);
    if (!pt_is_matrix(planned)) {
        bool in_layer = strncmp(planned->name, "blk.", strlen("blk.")) == 0;
        float **vectors = in_layer ? model->layers[planned->layer].vectors : model->vectors;
        return read_vector(from, tensor, &vectors[planned->role]);
    }
    pt_model_place_matrix(model, planned, tensor);
    if (planned->role == PT_TENSOR_EMBEDDING)
        model->embedding = tensor;
    if (planned->role != PT_TENSOR_LAYER_EMBEDDINGS)
        return true;
    model->layer_embeddings = tensor;
    return model->plan.layer_input % pt_max(pt_type_block_values(tensor->type), GATED_AT_ONCE) ==
               0 ||
           PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED,
                     "%s: a layer's embedding of %u values is not whole blocks",
                     pt_gguf_path(from->file), model->plan.layer_input);
}

// Each of these may come alone or joined to another, so none is required by name.
static bool check_delta_inputs(const reader *from) {
    for (uint32_t index = 0; index < from->model->plan.layers; index++) {
        const pt_layer *layer = &from->model->layers[index];
        for (size_t role = 0; layer->plan.mixer == PT_MIX_DELTA && role < PT_MIXER_INPUTS; role++)
            if (layer->linears[role].matrix.rows == 0)
                return PT_FAIL(from->error, "%s lacks an input matrix of DeltaNet layer %u",
                               pt_gguf_path(from->file), index);
    }
    return true;
}

static bool read_suppressed(const reader *from) {
    pt_model *model = from->model;
    const char *key = "tokenizer.ggml.suppress_tokens";
    if (!pt_gguf_get_i32s(from->file, key, PT_OPTIONAL, &model->suppressed,
                          &model->suppressed_count, from->error))
        return false;
    for (size_t i = 0; i < model->suppressed_count; i++)
        if ((uint32_t)model->suppressed[i] >= model->plan.vocabulary)
            return PT_FAIL(from->error, "%s: %s has %d, outside the vocabulary of %u",
                           pt_gguf_path(from->file), key, model->suppressed[i],
                           model->plan.vocabulary);
    return true;
}

static bool read_ropes(const reader *from) {
    pt_model *model = from->model;
    const float *always = model->vectors[PT_TENSOR_ROPE_FACTORS];
    return pt_ropes_read(&model->ropes, from->file, &model->plan,
                         always ? always : model->vectors[PT_TENSOR_ROPE_SHORT_FACTORS],
                         always ? always : model->vectors[PT_TENSOR_ROPE_LONG_FACTORS],
                         from->error);
}

bool pt_model_read(pt_model *model, const pt_gguf *file, pt_error *error) {
    *model = (pt_model){0};
    reader from = {.file = file, .model = model, .error = error};
    pt_model_plan plan;
    if (!pt_plan_read(&plan, file, error) || !pt_model_create(model, &plan, error) ||
        !check_recurrence(&from))
        return false;
    from.planned = pt_plan_possible_tensors(&plan, &from.count, error);
    bool read = from.planned && check_all_known(&from);
    for (size_t i = 0; read && i < from.count; i++)
        read = read_tensor(&from, &from.planned[i]);
    free(from.planned);
    return read && check_delta_inputs(&from) && read_suppressed(&from) && read_ropes(&from);
}
