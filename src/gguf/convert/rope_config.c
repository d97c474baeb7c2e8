// Transformers 5 keeps everything in rope_parameters; before, it was rope_theta and rope_scaling.
// Model cards still tell users to add rope_scaling, which then wins, as it does in Transformers.
#include "gguf/convert/rope_config.h"

#include <float.h>
#include <math.h>

#include "base/numbers.h"
#include "gguf/convert/settings.h"

// There may be a set for each kind of layer.
static const json_t *parameters_of(const json_t *config) {
    const json_t *parameters = pt_json_member(config, "rope_parameters");
    const json_t *full = pt_json_member(parameters, "full_attention");
    return full ? full : parameters;
}

static const json_t *scaling_of(const json_t *config) {
    const json_t *scaling = pt_json_member(config, "rope_scaling");
    return scaling ? scaling : parameters_of(config);
}

static bool read_llama3(const json_t *settings, pt_rope_plan *rope, pt_error *error) {
    rope->scaling = PT_PLAN_ROPE_LLAMA3;
    return pt_setting_real(settings, "low_freq_factor", &rope->low_frequency_factor, error) &&
           pt_setting_real(settings, "high_freq_factor", &rope->high_frequency_factor, error) &&
           (rope->high_frequency_factor >= rope->low_frequency_factor ||
            PT_FAIL(error, "high_freq_factor must not be below low_freq_factor"));
}

static bool read_yarn(const json_t *settings, pt_model_plan *model, pt_error *error) {
    pt_rope_plan *rope = &model->rope;
    rope->scaling = PT_PLAN_ROPE_YARN;
    bool is_mistral = model->family == &pt_plan_mistral3;
    bool discounts = is_mistral && pt_json_number_at(settings, "mscale") == 1;
    if ((pt_json_member(settings, "mscale") && !discounts) ||
        json_is_false(json_object_get(settings, "truncate")))
        return PT_FAIL(error, "YaRN with mscale, or without truncate, is not supported");
    return (!discounts ||
            pt_setting_optional_real(settings, "mscale_all_dim", &rope->yarn_discount, error)) &&
           (!is_mistral ||
            pt_setting_optional_real(settings, "llama_4_scaling_beta", &rope->sharpening, error)) &&
           pt_setting_optional_real(settings, "attention_factor", &rope->attention_factor, error) &&
           pt_setting_optional_real(settings, "beta_fast", &rope->beta_fast, error) &&
           pt_setting_optional_real(settings, "beta_slow", &rope->beta_slow, error);
}

static bool read_long(const json_t *settings, pt_model_plan *model, pt_error *error) {
    pt_rope_plan *rope = &model->rope;
    rope->scaling = PT_PLAN_ROPE_LONG;
    rope->factor = (float)model->context / (float)rope->original_context;
    if (!pt_setting_real(settings, "factor", &rope->factor, error))
        return false;
    bool grows = rope->factor > 1 && rope->original_context > 1;
    rope->attention_factor =
        grows ? (float)sqrt(1 + log((double)rope->factor) / log(rope->original_context)) : 1;
    return pt_setting_real(settings, "attention_factor", &rope->attention_factor, error);
}

static bool read_scaling(const json_t *settings, pt_span type, pt_model_plan *model,
                         pt_error *error) {
    pt_rope_plan *rope = &model->rope;
    if (type.size == 0 || pt_span_is(type, "default"))
        return true;
    if (pt_span_is(type, "longrope") && model->family == &pt_plan_phi3)
        return read_long(settings, model, error);
    bool is_llama3 = pt_span_is(type, "llama3") && model->family == &pt_plan_llama;
    bool is_yarn = pt_span_is(type, "yarn") && model->family != &pt_plan_phi3;
    if (!is_llama3 && !is_yarn && !pt_span_is(type, "linear"))
        return PT_FAIL(error, "the RoPE scaling \"%.*s\" is not supported for %s",
                       PT_SPAN_ARGUMENTS(type), model->family->architecture);
    rope->scaling = PT_PLAN_ROPE_LINEAR;
    return pt_setting_real(settings, "factor", &rope->factor, error) &&
           (!is_llama3 || read_llama3(settings, rope, error)) &&
           (!is_yarn || read_yarn(settings, model, error));
}

static bool set_rotated(pt_model_plan *model, float part, pt_error *error) {
    bool may_be_partial = model->family == &pt_plan_phi3 || model->family == &pt_plan_qwen35 ||
                          model->family == &pt_plan_gemma4;
    model->rotated = (uint32_t)(fminf(part, 1) * (float)model->head_size);
    return (part == 1 ||
            (may_be_partial && part < 1 && model->rotated && model->rotated % 2 == 0)) ||
           PT_FAIL(error, "a partial_rotary_factor of %g is not supported", part);
}

static bool read_window_base(const json_t *config, pt_model_plan *model, pt_error *error) {
    const json_t *own =
        pt_json_member(pt_json_member(config, "rope_parameters"), "sliding_attention");
    pt_span type = pt_json_span_at(own, "rope_type");
    model->window.rope_base = 1e4F;
    return ((type.size == 0 || pt_span_is(type, "default")) ||
            PT_FAIL(error, "RoPE scaling is not supported in sliding_attention")) &&
           pt_setting_real(config, "rope_local_base_freq", &model->window.rope_base, error) &&
           pt_setting_real(own, "rope_theta", &model->window.rope_base, error);
}

bool pt_read_rope_config(const json_t *config, pt_model_plan *model, pt_error *error) {
    pt_rope_plan *rope = &model->rope;
    rope->original_context = model->context;
    float part = model->family == &pt_plan_qwen35 ? 0.25F : 1;
    const json_t *settings = scaling_of(config);
    const json_t *places[] = {config, parameters_of(config), settings};
    for (size_t i = 0; i < PT_COUNT(places); i++)
        if (!pt_setting_real(places[i], "rope_theta", &rope->base, error) ||
            !pt_setting_real(places[i], "partial_rotary_factor", &part, error) ||
            !pt_setting_count(places[i], "original_max_position_embeddings", PT_MAX_CONFIG_CONTEXT,
                              &rope->original_context, error))
            return false;
    if (!set_rotated(model, part, error) ||
        (model->window.size && !read_window_base(config, model, error)))
        return false;
    pt_span type =
        pt_json_span_at(settings, pt_json_member(settings, "rope_type") ? "rope_type" : "type");
    if (model->family != &pt_plan_gemma4)
        return read_scaling(settings, type, model, error);
    rope->scaling = PT_PLAN_ROPE_PROPORTIONAL;
    rope->turning_pairs = model->rotated / 2;
    model->rotated = 0;
    return (pt_span_is(type, "proportional") && !pt_json_member(settings, "factor")) ||
           PT_FAIL(error, "gemma4 needs proportional RoPE, without a factor");
}

bool pt_read_rope_factors(const json_t *config, const pt_tensor_plan *tensor, float *factors,
                          pt_error *error) {
    const char *key = tensor->role == PT_TENSOR_ROPE_LONG_FACTORS ? "long_factor" : "short_factor";
    const json_t *list = json_object_get(scaling_of(config), key);
    for (size_t i = 0; i < tensor->row_length; i++) {
        double factor = json_number_value(json_array_get(list, i));
        if (json_array_size(list) != tensor->row_length || factor < FLT_MIN || factor > FLT_MAX)
            return PT_FAIL(error, "config.json: %s must list %zu numbers above 0", key,
                           tensor->row_length);
        factors[i] = (float)factor;
    }
    return true;
}
