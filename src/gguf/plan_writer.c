#include "gguf/plan_writer.h"

#include <math.h>

#define STILL_PAIR_FACTOR 1e30F

typedef struct keys {
    pt_gguf_writer *writer;
    const pt_model_plan *model;
} keys;

static pt_family_key key_of(const keys *to, const char *name) {
    return pt_family_key_of(to->model->family, name);
}

static void put_count(const keys *to, const char *name, uint32_t value) {
    pt_gguf_put_u32(to->writer, key_of(to, name).text, value);
}

static void put_unless_zero(const keys *to, const char *name, float value) {
    if (value != 0)
        pt_gguf_put_float(to->writer, key_of(to, name).text, value);
}

static uint32_t feed_forward_of(pt_layer_plan layer) {
    return layer.feed_forward;
}

static uint32_t kv_heads_of(pt_layer_plan layer) {
    return layer.kv_heads;
}

// One number if all layers agree.
static void put_by_layer(const keys *to, const char *name, uint32_t (*value_of)(pt_layer_plan)) {
    const pt_model_plan *model = to->model;
    int32_t values[PT_MAX_LAYERS] = {0};
    bool agree = true;
    for (uint32_t layer = 0; layer < model->layers; layer++) {
        values[layer] = (int32_t)value_of(pt_plan_layer(model, layer));
        agree &= values[layer] == values[0];
    }
    if (agree)
        put_count(to, name, (uint32_t)values[0]);
    else
        pt_gguf_put_i32s(to->writer, key_of(to, name).text, values, model->layers);
}

// Flags the layers of one kind, unless they are where the family has them anyway.
static void put_pattern(const keys *to, const char *name, pt_mixer mixer) {
    const pt_model_plan *model = to->model;
    uint32_t period = model->family->attention_period;
    bool flags[PT_MAX_LAYERS];
    bool is_usual = period != 0;
    for (uint32_t layer = 0; layer < model->layers; layer++) {
        flags[layer] = pt_plan_layer(model, layer).mixer == mixer;
        is_usual = is_usual && flags[layer] == ((layer + 1) % period != 0);
    }
    if (!is_usual)
        pt_gguf_put_bools(to->writer, key_of(to, name).text, flags, model->layers);
}

static void put_rope(const keys *to) {
    const pt_rope_plan *rope = &to->model->rope;
    put_count(to, "rope.dimension_count", pt_plan_rotated(to->model, PT_MIX_ATTENTION));
    put_unless_zero(to, "rope.freq_base", rope->base);
    bool is_yarn = rope->scaling == PT_PLAN_ROPE_YARN;
    if (is_yarn || rope->scaling == PT_PLAN_ROPE_LINEAR) {
        pt_gguf_put_string(to->writer, key_of(to, "rope.scaling.type").text,
                           pt_span_of(is_yarn ? "yarn" : "linear"));
        put_unless_zero(to, "rope.scaling.factor", rope->factor);
    }
    if (!is_yarn && rope->scaling != PT_PLAN_ROPE_LONG)
        return;
    put_count(to, "rope.scaling.original_context_length", rope->original_context);
    put_unless_zero(to, is_yarn ? "rope.scaling.yarn_attn_factor" : "rope.scaling.attn_factor",
                    rope->attention_factor);
    put_unless_zero(to, "rope.scaling.yarn_beta_fast", rope->beta_fast);
    put_unless_zero(to, "rope.scaling.yarn_beta_slow", rope->beta_slow);
    put_unless_zero(to, "rope.scaling.yarn_log_multiplier", rope->yarn_discount);
    put_unless_zero(to, "attention.temperature_scale", rope->sharpening);
}

static void put_window(const keys *to) {
    const pt_model_plan *model = to->model;
    uint32_t head_size = model->window.head_size ? model->window.head_size : model->head_size;
    put_count(to, "attention.sliding_window", model->window.size);
    put_pattern(to, "attention.sliding_window_pattern", PT_MIX_WINDOW);
    put_count(to, "attention.key_length_swa", head_size);
    put_count(to, "attention.value_length_swa", head_size);
    put_count(to, "rope.dimension_count_swa", pt_plan_rotated(model, PT_MIX_WINDOW));
    put_unless_zero(to, "rope.freq_base_swa", model->window.rope_base);
}

static void put_delta(const keys *to) {
    const pt_model_plan *model = to->model;
    put_pattern(to, "attention.recurrent_layers", PT_MIX_DELTA);
    put_count(to, "ssm.conv_kernel", model->taps);
    put_count(to, "ssm.state_size", model->delta.head_size);
    put_count(to, "ssm.group_count", model->delta.key_heads);
    put_count(to, "ssm.time_step_rank", model->delta.value_heads);
    put_count(to, "ssm.inner_size", model->delta.value_heads * model->delta.head_size);
    // The pairs take turns to follow an image's time, row and column. In a text these are equal.
    int32_t pairs = (int32_t)pt_plan_rotated(model, PT_MIX_ATTENTION) / 2;
    const int32_t sections[] = {(pairs + 2) / 3, (pairs + 1) / 3, pairs / 3, 0};
    pt_gguf_put_i32s(to->writer, key_of(to, "rope.dimension_sections").text, sections, 4);
}

void pt_plan_write(pt_gguf_writer *writer, const pt_model_plan *model) {
    const keys *to = &(keys){writer, model};
    pt_mixer recurrence = model->family->recurrence;
    put_count(to, "block_count", model->layers);
    put_count(to, "context_length", model->context);
    put_count(to, "embedding_length", model->width);
    put_by_layer(to, "feed_forward_length", feed_forward_of);
    put_count(to, "vocab_size", model->vocabulary);
    put_count(to, "attention.head_count", model->heads);
    if (recurrence == PT_MIX_DELTA)
        put_count(to, "attention.head_count_kv", model->kv_heads);
    else
        put_by_layer(to, "attention.head_count_kv", kv_heads_of);
    put_count(to, "attention.key_length", model->head_size);
    put_count(to, "attention.value_length", model->head_size);
    put_unless_zero(to, "attention.layer_norm_rms_epsilon", model->norm_epsilon);
    put_rope(to);
    put_unless_zero(to, "final_logit_softcapping", model->logit_cap);
    if (model->window.size)
        put_window(to);
    if (recurrence == PT_MIX_DELTA)
        put_delta(to);
    if (recurrence == PT_MIX_CONVOLUTION)
        put_count(to, "shortconv.l_cache", model->taps);
    if (model->family == &pt_plan_gemma4) { // llama.cpp wants these even when they are zero.
        put_count(to, "attention.shared_kv_layers", model->shared.layers);
        put_count(to, "embedding_length_per_layer_input", model->layer_input);
    }
}

// Llama 3 slows the rotations that take longer than its original context by `factor`, leaves the
// quick ones alone, and blends those between.
static float llama3_factor(const pt_rope_plan *rope, double place) {
    double turns = rope->original_context / (2 * M_PI * pow(rope->base, place));
    double kept = (turns - rope->low_frequency_factor) /
                  (rope->high_frequency_factor - rope->low_frequency_factor);
    kept = fmin(fmax(kept, 0), 1);
    return (float)(1 / ((1 - kept) / rope->factor + kept));
}

void pt_plan_rope_factors(const pt_model_plan *model, float *factors) {
    const pt_rope_plan *rope = &model->rope;
    uint32_t pairs = pt_plan_rotated(model, PT_MIX_ATTENTION) / 2;
    for (uint32_t pair = 0; pair < pairs; pair++)
        factors[pair] = rope->scaling == PT_PLAN_ROPE_LLAMA3
                            ? llama3_factor(rope, (double)pair / pairs)
                        : pair < rope->turning_pairs ? 1
                                                     : STILL_PAIR_FACTOR;
}
