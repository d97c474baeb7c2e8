#include "engine/native/model.h"

#include <math.h>
#include <stdlib.h>

#include "engine/config.h"
#include "gguf/model_plan.h"

enum { MAX_LAYERS = 1024, MAX_WIDTH = 1 << 18, MAX_HEADS = 1024, NAME_SIZE = 96 };

typedef struct reader {
    const pt_gguf *file;
    const pt_family_plan *family;
    pt_model *model;
    const pt_tensor **used; // Has room for all of the file's tensors.
    size_t used_count;
    pt_error *error;
} reader;

static bool read_family(reader *from) {
    pt_span name;
    if (!pt_gguf_get_string(from->file, "general.architecture", PT_REQUIRED, &name, from->error))
        return false;
    from->family = pt_family_find("architecture", name, from->error);
    if (from->family)
        from->model->architecture = from->family->architecture;
    else
        pt_error_prefix(from->error, "%s", pt_gguf_path(from->file));
    return from->family != NULL;
}

static bool read_size(reader *from, const char *name, pt_presence presence, uint32_t most,
                      uint32_t *value) {
    char key[NAME_SIZE];
    snprintf(key, sizeof key, "%s.%s", from->family->architecture, name);
    if (!pt_gguf_get_u32(from->file, key, presence, value, from->error))
        return false;
    if (*value == 0 || *value > most)
        return PT_FAIL(from->error, "%s: %s is %u, and must be from 1 to %u",
                       pt_gguf_path(from->file), key, *value, most);
    return true;
}

static bool read_heads(reader *from) {
    pt_model *model = from->model;
    if (!read_size(from, "attention.head_count", PT_REQUIRED, MAX_HEADS, &model->heads))
        return false;
    model->kv_heads = model->heads;
    model->head_size = model->width / model->heads;
    if (!read_size(from, "attention.head_count_kv", PT_OPTIONAL, model->heads, &model->kv_heads) ||
        !read_size(from, "attention.key_length", PT_OPTIONAL, PT_MAX_HEAD_SIZE, &model->head_size))
        return false;
    if (model->heads % model->kv_heads)
        return PT_FAIL(from->error, "%s: %u heads cannot share %u KV heads evenly",
                       pt_gguf_path(from->file), model->heads, model->kv_heads);
    return true;
}

static bool read_sizes(reader *from) {
    pt_model *model = from->model;
    char key[NAME_SIZE];
    snprintf(key, sizeof key, "%s.attention.layer_norm_rms_epsilon", model->architecture);
    if (!read_size(from, "block_count", PT_REQUIRED, MAX_LAYERS, &model->layer_count) ||
        !read_size(from, "embedding_length", PT_REQUIRED, MAX_WIDTH, &model->width) ||
        !read_size(from, "feed_forward_length", PT_REQUIRED, MAX_WIDTH, &model->feed_forward) ||
        !read_size(from, "context_length", PT_REQUIRED, PT_MAX_CONTEXT, &model->trained_context) ||
        !read_heads(from) ||
        !pt_gguf_get_float(from->file, key, PT_REQUIRED, &model->norm_epsilon, from->error))
        return false;
    if (!(model->norm_epsilon > 0 && model->norm_epsilon < 1))
        return PT_FAIL(from->error, "%s: %s is %g, and must be between 0 and 1",
                       pt_gguf_path(from->file), key, (double)model->norm_epsilon);
    return true;
}

// `rows` of 0 accepts any number. An absent optional tensor gives NULL.
static bool find_tensor(reader *from, const char *prefix, const char *suffix, pt_presence presence,
                        size_t columns, size_t rows, const pt_tensor **result) {
    char name[NAME_SIZE * 2];
    snprintf(name, sizeof name, "%s%s", prefix, suffix);
    const pt_tensor *tensor = *result = pt_gguf_find_tensor(from->file, name);
    if (!tensor)
        return presence == PT_OPTIONAL ||
               PT_FAIL(from->error, "%s has no tensor %s", pt_gguf_path(from->file), name);
    size_t own_rows = tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
    if (tensor->shape[0] != columns || tensor->shape[1] != own_rows || (rows && own_rows != rows))
        return PT_FAIL(from->error, "%s: tensor %s is %zu by %zu, but the model needs %zu by %zu",
                       pt_gguf_path(from->file), name, tensor->shape[0], own_rows, columns,
                       rows ? rows : tensor->shape[1]);
    from->used[from->used_count++] = tensor;
    return true;
}

bool pt_model_refuse_numbers(const pt_gguf *file, const pt_tensor *tensor, pt_error *error) {
    return PT_FAIL(error, "%s is damaged: tensor %s has a value that is not a finite number",
                   pt_gguf_path(file), tensor->name);
}

static bool read_vector(reader *from, const char *prefix, const char *suffix, pt_presence presence,
                        size_t count, float **values) {
    const pt_tensor *tensor;
    if (!find_tensor(from, prefix, suffix, presence, count, 1, &tensor))
        return false;
    if (!tensor)
        return true;
    *values = pt_allocate(pt_round_up(count, PT_CHUNK_ROWS), sizeof **values, from->error);
    if (!*values)
        return false;
    pt_type_to_floats(tensor->type, tensor->data, count, *values);
    for (size_t i = 0; i < count; i++)
        if (!isfinite((*values)[i]))
            return pt_model_refuse_numbers(from->file, tensor, from->error);
    return true;
}

static void set_tensor(pt_linear *linear, const pt_tensor *tensor) {
    linear->tensor = tensor;
    linear->matrix =
        (pt_matrix){.type = tensor->type, .rows = tensor->shape[1], .columns = tensor->shape[0]};
}

static bool read_linears(reader *from, const char *prefix, pt_layer *layer) {
    const pt_model *model = from->model;
    size_t queries = (size_t)model->heads * model->head_size;
    size_t keys = (size_t)model->kv_heads * model->head_size;
    pt_presence qkv_bias = from->family->has_qkv_biases ? PT_REQUIRED : PT_OPTIONAL;
    const struct {
        const char *name;
        size_t columns, rows;
        pt_presence bias;
    } linears[PT_LINEAR_ROLES] = {
        [PT_QUERY] = {"attn_q", model->width, queries, qkv_bias},
        [PT_KEY] = {"attn_k", model->width, keys, qkv_bias},
        [PT_VALUE] = {"attn_v", model->width, keys, qkv_bias},
        [PT_ATTENTION_OUTPUT] = {"attn_output", queries, model->width, PT_OPTIONAL},
        [PT_GATE] = {"ffn_gate", model->width, model->feed_forward, PT_OPTIONAL},
        [PT_UP] = {"ffn_up", model->width, model->feed_forward, PT_OPTIONAL},
        [PT_DOWN] = {"ffn_down", model->feed_forward, model->width, PT_OPTIONAL},
    };
    for (size_t role = 0; role < PT_LINEAR_ROLES; role++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s%s", prefix, linears[role].name);
        const pt_tensor *tensor;
        if (!find_tensor(from, name, ".weight", PT_REQUIRED, linears[role].columns,
                         linears[role].rows, &tensor) ||
            !read_vector(from, name, ".bias", linears[role].bias, linears[role].rows,
                         &layer->linears[role].bias))
            return false;
        set_tensor(&layer->linears[role], tensor);
    }
    return true;
}

static bool read_layer(reader *from, unsigned index) {
    const pt_model *model = from->model;
    pt_layer *layer = &model->layers[index];
    char prefix[16];
    snprintf(prefix, sizeof prefix, "blk.%u.", index);
    if (from->family->has_qk_norms && !(read_vector(from, prefix, "attn_q_norm.weight", PT_REQUIRED,
                                                    model->head_size, &layer->query_norm) &&
                                        read_vector(from, prefix, "attn_k_norm.weight", PT_REQUIRED,
                                                    model->head_size, &layer->key_norm)))
        return false;
    return read_vector(from, prefix, "attn_norm.weight", PT_REQUIRED, model->width,
                       &layer->attention_norm) &&
           read_vector(from, prefix, "ffn_norm.weight", PT_REQUIRED, model->width,
                       &layer->feed_forward_norm) &&
           read_linears(from, prefix, layer);
}

static bool read_ends(reader *from) {
    pt_model *model = from->model;
    if (!find_tensor(from, "token_embd", ".weight", PT_REQUIRED, model->width, 0,
                     &model->embedding))
        return false;
    model->vocabulary = model->embedding->shape[1];
    const pt_tensor *output;
    if (!find_tensor(from, "output", ".weight", PT_OPTIONAL, model->width, model->vocabulary,
                     &output))
        return false;
    set_tensor(&model->output, output ? output : model->embedding);
    return read_vector(from, "output", ".bias", PT_OPTIONAL, model->vocabulary,
                       &model->output.bias) &&
           read_vector(from, "output_norm", ".weight", PT_REQUIRED, model->width,
                       &model->output_norm);
}

static bool read_rope(reader *from) {
    pt_model *model = from->model;
    uint32_t size = model->head_size;
    float *divisors = NULL;
    bool read = read_size(from, "rope.dimension_count", PT_OPTIONAL, model->head_size, &size) &&
                read_vector(from, "rope_freqs", ".weight", PT_OPTIONAL, size / 2, &divisors) &&
                pt_rope_read(&model->rope, from->file, from->family, size, divisors, from->error);
    free(divisors);
    return read;
}

static bool was_used(const reader *from, const pt_tensor *tensor) {
    for (size_t i = 0; i < from->used_count; i++)
        if (from->used[i] == tensor)
            return true;
    return false;
}

// Ignoring a tensor would give wrong answers with no sign of it.
static bool check_all_used(reader *from) {
    for (size_t i = 0; i < pt_gguf_tensor_count(from->file); i++) {
        const pt_tensor *tensor = pt_gguf_tensor_at(from->file, i);
        if (!was_used(from, tensor))
            return PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED,
                             "%s: tensor %s is no part of a plain %s model",
                             pt_gguf_path(from->file), tensor->name, from->model->architecture);
    }
    return true;
}

// Experts take the place of tensors that would otherwise be reported as missing.
static bool check_dense(reader *from) {
    char key[NAME_SIZE];
    snprintf(key, sizeof key, "%s.expert_count", from->family->architecture);
    uint32_t experts = 0;
    return pt_gguf_get_u32(from->file, key, PT_OPTIONAL, &experts, from->error) &&
           (experts == 0 ||
            PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED, "%s is a mixture of %u experts",
                      pt_gguf_path(from->file), experts));
}

bool pt_model_read(pt_model *model, const pt_gguf *file, pt_error *error) {
    *model = (pt_model){0};
    reader from = {.file = file, .model = model, .error = error};
    if (!read_family(&from) || !check_dense(&from) || !read_sizes(&from))
        return false;
    model->layers = pt_allocate(model->layer_count, sizeof *model->layers, error);
    from.used = pt_allocate(pt_gguf_tensor_count(file), sizeof(const pt_tensor *), error);
    bool read = model->layers && from.used && read_ends(&from) && read_rope(&from);
    for (unsigned index = 0; read && index < model->layer_count; index++)
        read = read_layer(&from, index);
    read = read && check_all_used(&from);
    free((void *)from.used);
    return read;
}

void pt_model_free(pt_model *model) {
    for (size_t index = 0; model->layers && index < model->layer_count; index++) {
        pt_layer *layer = &model->layers[index];
        free(layer->attention_norm);
        free(layer->query_norm);
        free(layer->key_norm);
        free(layer->feed_forward_norm);
        for (size_t role = 0; role < PT_LINEAR_ROLES; role++)
            free(layer->linears[role].bias);
    }
    free(model->layers);
    free(model->output_norm);
    free(model->output.bias);
    *model = (pt_model){0};
}

pt_linear *pt_model_linear(pt_model *model, size_t index) {
    size_t layer = index / PT_LINEAR_ROLES;
    return layer < model->layer_count ? &model->layers[layer].linears[index % PT_LINEAR_ROLES]
                                      : &model->output;
}

void pt_model_embed(const pt_model *model, size_t token, float *values) {
    const pt_tensor *table = model->embedding;
    // A tied table is already resident as the output matrix; the file's copy would double it.
    if (model->output.tensor == table)
        pt_matrix_row(&model->output.matrix, token, values);
    else
        pt_type_to_floats(table->type,
                          table->data + token * pt_type_bytes(table->type, model->width),
                          model->width, values);
}

void pt_model_release_embeddings(const pt_model *model) {
    if (model->output.tensor != model->embedding)
        pt_release_mapped(model->embedding->data, model->embedding->size);
}
