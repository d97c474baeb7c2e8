#include "gguf/plan_reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"

enum { MAX_WIDTH = 1 << 18, MAX_HEADS = 1024 };

// A key that has one number for all layers, or one for each.
typedef struct list {
    uint32_t values[PT_MAX_LAYERS];
    size_t count;
} list;

typedef struct reader {
    const pt_gguf *file;
    pt_model_plan *plan;
    list feed_forward, kv_heads;
    pt_error *error;
} reader;

static pt_family_key key_of(const reader *from, const char *name) {
    return pt_family_key_of(from->plan->family, name);
}

static bool refuse(const reader *from, const char *what) {
    return PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED, "%s has %s", pt_gguf_path(from->file),
                     what);
}

static bool check_size(const reader *from, const char *name, uint32_t value, uint32_t least,
                       uint32_t most) {
    return (value >= least && value <= most) ||
           PT_FAIL(from->error, "%s: %s is %u, and must be from %u to %u", pt_gguf_path(from->file),
                   key_of(from, name).text, value, least, most);
}

static bool read_size(const reader *from, const char *name, pt_presence presence, uint32_t most,
                      uint32_t *value) {
    return pt_gguf_get_u32(from->file, key_of(from, name).text, presence, value, from->error) &&
           check_size(from, name, *value, 1, most);
}

static bool read_size_or_zero(const reader *from, const char *name, uint32_t most,
                              uint32_t *value) {
    return pt_gguf_get_u32(from->file, key_of(from, name).text, PT_OPTIONAL, value, from->error) &&
           check_size(from, name, *value, 0, most);
}

static bool read_amount(const reader *from, const char *name, pt_presence presence, float *value) {
    pt_family_key key = key_of(from, name);
    return pt_gguf_get_float(from->file, key.text, presence, value, from->error) &&
           ((*value >= 0 && isfinite(*value)) ||
            PT_FAIL(from->error, "%s: %s is %g, and must be positive", pt_gguf_path(from->file),
                    key.text, (double)*value));
}

static bool read_list(const reader *from, const char *name, pt_presence presence, list *into) {
    pt_family_key key = key_of(from, name);
    return pt_gguf_get_list(from->file, key.text, presence, into->values, PT_MAX_LAYERS,
                            &into->count, from->error) &&
           (into->count <= 1 || into->count >= from->plan->layers ||
            PT_FAIL(from->error, "%s: %s has %zu values for %u layers", pt_gguf_path(from->file),
                    key.text, into->count, from->plan->layers));
}

static uint32_t value_for(const list *values, uint32_t layer) {
    return values->values[values->count > 1 ? layer : 0];
}

static bool read_family(reader *from) {
    pt_span name;
    if (!pt_gguf_get_string(from->file, "general.architecture", PT_REQUIRED, &name, from->error))
        return false;
    from->plan->family = pt_family_find("architecture", name, from->error);
    if (!from->plan->family)
        pt_error_prefix(from->error, "%s", pt_gguf_path(from->file));
    return from->plan->family != NULL;
}

static bool check_ordinary(const reader *from) {
    uint32_t experts = 0;
    uint32_t rotation = 0;
    bool causal = true;
    if (!read_size_or_zero(from, "expert_count", UINT32_MAX, &experts) ||
        !pt_gguf_get_u32(from->file, "prism.hadamard.version", PT_OPTIONAL, &rotation,
                         from->error) ||
        !pt_gguf_get_bool(from->file, key_of(from, "attention.causal").text, PT_OPTIONAL, &causal,
                          from->error))
        return false;
    if (experts)
        return PT_REFUSE(from->error, PT_CAUSE_UNSUPPORTED, "%s is a mixture of %u experts",
                         pt_gguf_path(from->file), experts);
    if (rotation)
        return refuse(from, "weights that were rotated beforehand");
    return causal || refuse(from, "attention that looks ahead");
}

static bool read_sizes(const reader *from) {
    pt_model_plan *plan = from->plan;
    uint32_t drafting = 0;
    if (!read_size(from, "block_count", PT_REQUIRED, PT_MAX_LAYERS, &plan->layers) ||
        !read_size_or_zero(from, "nextn_predict_layers", plan->layers - 1, &drafting) ||
        !read_size(from, "embedding_length", PT_REQUIRED, MAX_WIDTH, &plan->width) ||
        !read_size(from, "context_length", PT_REQUIRED, PT_MAX_CONTEXT, &plan->context) ||
        !read_size(from, "attention.head_count", PT_REQUIRED, MAX_HEADS, &plan->heads))
        return false;
    plan->layers -= drafting;
    plan->head_size = plan->width / plan->heads;
    const char *epsilon = "attention.layer_norm_rms_epsilon";
    return read_size(from, "attention.key_length", PT_OPTIONAL, PT_MAX_HEAD_SIZE,
                     &plan->head_size) &&
           read_size_or_zero(from, "rope.dimension_count", plan->head_size, &plan->rotated) &&
           read_size_or_zero(from, "embedding_length_per_layer_input", PT_MAX_LAYER_INPUT,
                             &plan->layer_input) &&
           read_size_or_zero(from, "attention.shared_kv_layers", plan->layers - 1,
                             &plan->shared.layers) &&
           read_amount(from, "final_logit_softcapping", PT_OPTIONAL, &plan->logit_cap) &&
           pt_gguf_get_float(from->file, key_of(from, epsilon).text, PT_REQUIRED,
                             &plan->norm_epsilon, from->error) &&
           ((plan->norm_epsilon > 0 && plan->norm_epsilon < 1) ||
            PT_FAIL(from->error, "%s: %s is %g, and must be between 0 and 1",
                    pt_gguf_path(from->file), key_of(from, epsilon).text,
                    (double)plan->norm_epsilon));
}

static bool read_window(const reader *from) {
    pt_model_plan *plan = from->plan;
    // Phi's files name a window that is often wrong, and llama.cpp ignores it too.
    if (plan->family->fuses_matrices)
        return true;
    if (!read_size_or_zero(from, "attention.sliding_window", PT_MAX_CONTEXT, &plan->window.size))
        return false;
    if (!plan->family->has_windows)
        return !(plan->window.size && plan->family->recurrence) || refuse(from, "a sliding window");
    plan->window.head_size = plan->head_size;
    plan->window.rope_base = 10000;
    return read_size(from, "attention.key_length_swa", PT_OPTIONAL, PT_MAX_HEAD_SIZE,
                     &plan->window.head_size) &&
           read_size_or_zero(from, "rope.dimension_count_swa", plan->window.head_size,
                             &plan->window.rotated) &&
           read_amount(from, "rope.freq_base_swa", PT_OPTIONAL, &plan->window.rope_base);
}

static bool read_recurrence(const reader *from) {
    pt_model_plan *plan = from->plan;
    if (plan->family->recurrence == PT_MIX_CONVOLUTION)
        return read_size(from, "shortconv.l_cache", PT_REQUIRED, MAX_HEADS, &plan->taps);
    return plan->family->recurrence != PT_MIX_DELTA ||
           (read_size(from, "ssm.conv_kernel", PT_REQUIRED, MAX_HEADS, &plan->taps) &&
            read_size(from, "ssm.state_size", PT_REQUIRED, MAX_HEADS, &plan->delta.head_size) &&
            read_size(from, "ssm.group_count", PT_REQUIRED, MAX_HEADS, &plan->delta.key_heads) &&
            read_size(from, "ssm.time_step_rank", PT_REQUIRED, MAX_HEADS,
                      &plan->delta.value_heads));
}

// Which layers are not plain attention: a flag for each, or the period of those that are.
static bool read_pattern(const reader *from, list *pattern) {
    const pt_family_plan *family = from->plan->family;
    *pattern = (list){{family->attention_period}, 1};
    if (family->recurrence == PT_MIX_DELTA)
        return read_list(from, "full_attention_interval", PT_OPTIONAL, pattern) &&
               read_list(from, "attention.recurrent_layers", PT_OPTIONAL, pattern);
    if (from->plan->window.size)
        return read_list(from, "attention.sliding_window_pattern",
                         family->attention_period ? PT_OPTIONAL : PT_REQUIRED, pattern);
    pattern->values[0] = 1;
    return true;
}

static bool read_mixers(const reader *from) {
    pt_model_plan *plan = from->plan;
    pt_mixer recurrence = plan->family->recurrence;
    if (!recurrence && !plan->family->has_windows)
        return true;
    if (plan->layers > PT_MAX_PATTERN)
        return refuse(from, "too many layers of mixed kinds");
    list pattern;
    if (!read_pattern(from, &pattern))
        return false;
    for (uint32_t layer = 0; layer < plan->layers; layer++) {
        uint32_t value = value_for(&pattern, layer);
        bool is_plain = pattern.count > 1 ? !value : value && (layer + 1) % value == 0;
        pt_mixer mixer = is_plain                     ? PT_MIX_ATTENTION
                         : recurrence == PT_MIX_DELTA ? PT_MIX_DELTA
                                                      : PT_MIX_WINDOW;
        if (recurrence == PT_MIX_CONVOLUTION && value_for(&from->kv_heads, layer) == 0)
            mixer = PT_MIX_CONVOLUTION;
        plan->mixers[layer] = (char)mixer;
    }
    return true;
}

// Sets a size that all the layers of one kind must agree on.
static bool agree(const reader *from, const char *name, uint32_t value, uint32_t most,
                  uint32_t *size) {
    if (!check_size(from, name, value, 1, most))
        return false;
    if (*size && *size != value)
        return refuse(from, "layers of one kind in different sizes");
    *size = value;
    return true;
}

static bool read_layer(const reader *from, uint32_t index) {
    pt_model_plan *plan = from->plan;
    pt_layer_plan layer = pt_plan_layer(plan, index);
    bool shares = layer.keeper != index;
    if (!agree(from, "feed_forward_length", value_for(&from->feed_forward, index), MAX_WIDTH,
               shares ? &plan->shared.feed_forward : &plan->feed_forward))
        return false;
    if (pt_is_recurrent(layer.mixer))
        return !shares || refuse(from, "recurrent layers that share their state");
    uint32_t kv_heads = value_for(&from->kv_heads, index);
    return agree(from, "attention.head_count_kv", kv_heads, plan->heads,
                 layer.mixer == PT_MIX_WINDOW ? &plan->window.kv_heads : &plan->kv_heads) &&
           (plan->heads % kv_heads == 0 ||
            PT_FAIL(from->error, "%s: %u heads cannot share %u KV heads evenly",
                    pt_gguf_path(from->file), plan->heads, kv_heads));
}

static bool read_layers(reader *from) {
    from->kv_heads = (list){{from->plan->heads}, 1};
    bool read = read_list(from, "feed_forward_length", PT_REQUIRED, &from->feed_forward) &&
                read_list(from, "attention.head_count_kv", PT_OPTIONAL, &from->kv_heads) &&
                read_mixers(from);
    for (uint32_t index = 0; read && index < from->plan->layers; index++)
        read = read_layer(from, index);
    return read;
}

static bool read_vocabulary(const reader *from) {
    const pt_tensor *table = pt_gguf_find_tensor(from->file, "token_embd.weight");
    if (!table)
        return PT_FAIL(from->error, "%s has no tensor token_embd.weight", pt_gguf_path(from->file));
    from->plan->vocabulary = (uint32_t)table->shape[1];
    from->plan->has_output = pt_gguf_find_tensor(from->file, "output.weight") != NULL;
    return true;
}

bool pt_plan_read(pt_model_plan *plan, const pt_gguf *file, pt_error *error) {
    *plan = (pt_model_plan){0};
    reader from = {.file = file, .plan = plan, .error = error};
    return read_family(&from) && check_ordinary(&from) && read_sizes(&from) && read_window(&from) &&
           read_recurrence(&from) && read_layers(&from) && read_vocabulary(&from);
}

bool pt_is_in_drafting_layer(const pt_gguf *file, const pt_tensor *tensor) {
    if (strncmp(tensor->name, "blk.", strlen("blk.")) != 0)
        return false;
    char mark[PT_GGUF_NAME_SIZE];
    snprintf(mark, sizeof mark, "blk.%lu.nextn.eh_proj.weight",
             strtoul(tensor->name + strlen("blk."), NULL, 10));
    return pt_gguf_find_tensor(file, mark) != NULL;
}
