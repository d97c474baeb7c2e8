#include "gguf/convert/layer_config.h"

#include "base/numbers.h"
#include "gguf/convert/settings.h"

static bool read_size(const json_t *config, const char *key, uint32_t *value, pt_error *error) {
    return pt_setting_count(config, key, PT_MAX_CONFIG_HEADS, value, error);
}

static bool read_listed_mixers(const json_t *types, pt_model_plan *model, pt_mixer other,
                               pt_error *error) {
    const char *other_name = other == PT_MIX_WINDOW  ? "sliding_attention"
                             : other == PT_MIX_DELTA ? "linear_attention"
                                                     : "conv";
    for (size_t layer = 0; layer < model->layers; layer++) {
        pt_span type = pt_json_span(json_array_get(types, layer));
        if (!pt_span_is(type, other_name) && !pt_span_is(type, "full_attention"))
            return PT_FAIL(error, "layer_types must give layer %zu as full_attention or %s", layer,
                           other_name);
        model->mixers[layer] = (char)(pt_span_is(type, other_name) ? other : PT_MIX_ATTENTION);
    }
    return true;
}

// Older files give the period of the layers with full attention, or list those.
static bool read_mixers(const json_t *config, pt_model_plan *model, pt_error *error) {
    const pt_family_plan *family = model->family;
    pt_mixer other = family->recurrence ? family->recurrence : PT_MIX_WINDOW;
    if (model->layers > PT_MAX_PATTERN)
        return PT_FAIL(error, "%s may have at most %d layers", family->architecture,
                       PT_MAX_PATTERN);
    const json_t *types = pt_json_member(config, "layer_types");
    const json_t *attending = pt_json_member(config, "full_attn_idxs");
    uint32_t period = family->attention_period;
    if (types || !(attending || period))
        return read_listed_mixers(types, model, other, error);
    memset(model->mixers, other, model->layers);
    for (size_t i = 0, layer; i < json_array_size(attending); i++)
        if (pt_json_index(json_array_get(attending, i), model->layers, &layer))
            model->mixers[layer] = PT_MIX_ATTENTION;
    const char *key = other == PT_MIX_DELTA ? "full_attention_interval" : "sliding_window_pattern";
    if (period && !read_size(config, key, &period, error))
        return false;
    for (uint32_t end = period; period && end <= model->layers; end += period)
        model->mixers[end - 1] = PT_MIX_ATTENTION;
    return true;
}

static bool read_gemma(const json_t *config, pt_model_plan *model, pt_error *error) {
    const char *looking_ahead = "use_bidirectional_attention";
    return (pt_span_is(pt_json_span_at(config, looking_ahead), "vision") ||
            pt_setting_refuse(config, looking_ahead, error)) &&
           pt_setting_refuse(config, "attn_logit_softcapping", error) &&
           pt_setting_optional_real(config, "final_logit_softcapping", &model->logit_cap, error) &&
           pt_setting_count(config, "sliding_window", PT_MAX_CONTEXT, &model->window.size, error) &&
           read_mixers(config, model, error);
}

static bool read_gemma3(const json_t *config, pt_model_plan *model, pt_error *error) {
    uint32_t scalar = 256;
    return read_gemma(config, model, error) &&
           read_size(config, "query_pre_attn_scalar", &scalar, error) &&
           (scalar == model->head_size ||
            PT_FAIL(error, "a query_pre_attn_scalar other than head_dim is not supported"));
}

static bool read_gemma4(const json_t *config, pt_model_plan *model, pt_error *error) {
    const json_t *first_full =
        json_object_iter_value(json_object_iter(json_object_get(config, "per_layer_config")));
    model->window.head_size = model->head_size;
    model->head_size = 512;
    if (json_is_true(json_object_get(config, "use_double_wide_mlp")))
        model->shared.feed_forward = 2 * model->feed_forward;
    return pt_setting_refuse(config, "enable_moe_block", error) &&
           pt_setting_refuse(config, "attention_k_eq_v", error) &&
           read_gemma(config, model, error) &&
           read_size(config, "global_head_dim", &model->head_size, error) &&
           read_size(first_full, "head_dim", &model->head_size, error) &&
           pt_setting_optional_count(config, "num_kv_shared_layers", model->layers - 1,
                                     &model->shared.layers, error) &&
           pt_setting_optional_count(config, "hidden_size_per_layer_input", PT_MAX_CONFIG_HEADS,
                                     &model->layer_input, error);
}

static bool read_qwen35(const json_t *config, pt_model_plan *model, pt_error *error) {
    uint32_t value_size = 0;
    return read_mixers(config, model, error) &&
           read_size(config, "linear_conv_kernel_dim", &model->taps, error) &&
           read_size(config, "linear_num_key_heads", &model->delta.key_heads, error) &&
           read_size(config, "linear_num_value_heads", &model->delta.value_heads, error) &&
           read_size(config, "linear_key_head_dim", &model->delta.head_size, error) &&
           read_size(config, "linear_value_head_dim", &value_size, error) &&
           ((value_size == model->delta.head_size &&
             model->delta.value_heads % model->delta.key_heads == 0) ||
            PT_FAIL(error, "linear attention's value heads must have the size of its key heads, "
                           "and share them evenly"));
}

// The feed-forward width is given as that of a block without a gate, with as many weights.
static bool read_lfm2(const json_t *config, pt_model_plan *model, pt_error *error) {
    uint32_t multiple = 256;
    float factor = 1;
    if (!read_mixers(config, model, error) ||
        !read_size(config, "conv_L_cache", &model->taps, error) ||
        !read_size(config, "block_multiple_of", &multiple, error) ||
        !pt_setting_real(config, "block_ffn_dim_multiplier", &factor, error))
        return false;
    if (json_is_false(json_object_get(config, "block_auto_adjust_ff_dim")))
        return true;
    uint32_t gated = 2 * model->feed_forward / 3;
    double width = (double)factor * gated;
    if (width < 1 || width > PT_MAX_CONFIG_LENGTH)
        return PT_FAIL(error, "block_ffn_dim_multiplier makes the feed-forward %g wide", width);
    model->feed_forward = (uint32_t)pt_round_up((size_t)width, multiple);
    return true;
}

// A GGUF file cannot say which layers have no RoPE.
static bool check_smollm3(const json_t *config, const pt_model_plan *model, pt_error *error) {
    const json_t *flags = pt_json_member(config, "no_rope_layers");
    uint32_t period = model->family->unrotated_period;
    if (!read_size(config, "no_rope_layer_interval", &period, error))
        return false;
    for (uint32_t layer = 0; layer < model->layers; layer++) {
        bool has_rope = flags ? json_number_value(json_array_get(flags, layer)) != 0
                              : (layer + 1) % period != 0;
        if (has_rope != pt_plan_layer(model, layer).has_rope)
            return PT_FAIL(error, "no_rope_layers must leave out exactly every fourth layer");
    }
    return true;
}

bool pt_read_layer_config(const json_t *config, pt_model_plan *model, pt_error *error) {
    const pt_family_plan *family = model->family;
    if (family == &pt_plan_gemma3)
        return read_gemma3(config, model, error);
    if (family == &pt_plan_gemma4)
        return read_gemma4(config, model, error);
    if (family == &pt_plan_qwen35)
        return read_qwen35(config, model, error);
    if (family == &pt_plan_lfm2)
        return read_lfm2(config, model, error);
    if (family == &pt_plan_smollm3)
        return check_smollm3(config, model, error);
    double window = pt_json_number_at(config, "sliding_window");
    bool uses_window = (family == &pt_plan_phi3 || family == &pt_plan_mistral3) && window > 0;
    return !uses_window || window >= model->context ||
           PT_FAIL(error, "a sliding_window is not supported for %s", family->architecture);
}
