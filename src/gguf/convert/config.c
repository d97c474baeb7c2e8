#include "gguf/convert/config.h"

#include <float.h>

#include "base/numbers.h"

enum { MAX_LAYERS = 1024, MAX_HEADS = 1024, MAX_LENGTH = 1 << 20, MAX_CONTEXT = 1 << 30 };

// The two readers take an absent key only when *value already holds a default above zero.
static bool read_count(const json_t *object, const char *key, size_t limit, uint32_t *value,
                       pt_error *error) {
    json_t *member = pt_json_member(object, key);
    size_t count;
    if (!member)
        return *value > 0 || PT_FAIL(error, "%s is missing", key);
    if (!pt_json_index(member, limit + 1, &count) || count == 0)
        return PT_FAIL(error, "%s must be a whole number from 1 to %zu", key, limit);
    *value = (uint32_t)count;
    return true;
}

static bool read_real(const json_t *object, const char *key, float *value, pt_error *error) {
    json_t *member = pt_json_member(object, key);
    if (!member)
        return *value > 0 || PT_FAIL(error, "%s is missing", key);
    double number = json_number_value(member);
    if (number < FLT_MIN || number > FLT_MAX)
        return PT_FAIL(error, "%s must be a number above 0", key);
    *value = (float)number;
    return true;
}

static bool read_if_present(const json_t *object, const char *key, float *value, pt_error *error) {
    return !pt_json_member(object, key) || read_real(object, key, value, error);
}

static bool read_family(const json_t *config, pt_model_plan *model, pt_error *error) {
    model->family = pt_family_find("model_type", pt_json_span_at(config, "model_type"), error);
    return model->family != NULL;
}

static bool read_sizes(const json_t *config, pt_model_plan *model, pt_error *error) {
    if (!read_count(config, "num_hidden_layers", MAX_LAYERS, &model->layers, error) ||
        !read_count(config, "hidden_size", MAX_LENGTH, &model->width, error) ||
        !read_count(config, "intermediate_size", MAX_LENGTH, &model->feed_forward, error) ||
        !read_count(config, "vocab_size", MAX_LENGTH, &model->vocabulary, error) ||
        !read_count(config, "max_position_embeddings", MAX_CONTEXT, &model->context, error) ||
        !read_count(config, "num_attention_heads", MAX_HEADS, &model->heads, error))
        return false;
    model->kv_heads = model->heads;
    model->head_size = model->width / model->heads;
    if (!read_count(config, "num_key_value_heads", MAX_HEADS, &model->kv_heads, error) ||
        !read_count(config, "head_dim", MAX_LENGTH, &model->head_size, error))
        return false;
    if (model->heads % model->kv_heads != 0)
        return PT_FAIL(error, "%u attention heads cannot share %u key-value heads evenly",
                       model->heads, model->kv_heads);
    return model->head_size % 2 == 0 ||
           PT_FAIL(error, "heads of %u values cannot be rotated in pairs", model->head_size);
}

static bool read_llama3(const json_t *settings, pt_rope_plan *rope, pt_error *error) {
    rope->scaling = PT_PLAN_ROPE_LLAMA3;
    return read_real(settings, "low_freq_factor", &rope->low_frequency_factor, error) &&
           read_real(settings, "high_freq_factor", &rope->high_frequency_factor, error) &&
           (rope->high_frequency_factor >= rope->low_frequency_factor ||
            PT_FAIL(error, "high_freq_factor must not be below low_freq_factor"));
}

static bool read_yarn(const json_t *settings, pt_rope_plan *rope, pt_error *error) {
    rope->scaling = PT_PLAN_ROPE_YARN;
    if (pt_json_member(settings, "mscale") || json_is_false(json_object_get(settings, "truncate")))
        return PT_FAIL(error, "YaRN with mscale, or without truncate, is not supported");
    return read_if_present(settings, "attention_factor", &rope->attention_factor, error) &&
           read_if_present(settings, "beta_fast", &rope->beta_fast, error) &&
           read_if_present(settings, "beta_slow", &rope->beta_slow, error);
}

static bool rotates_whole_heads(const json_t *object, pt_error *error) {
    float part = 1;
    return read_real(object, "partial_rotary_factor", &part, error) &&
           (part == 1 || PT_FAIL(error, "a partial_rotary_factor of %g is not supported", part));
}

// Transformers 5 keeps everything in rope_parameters; before, it was rope_theta and rope_scaling.
// Model cards still tell users to add rope_scaling, which then wins, as it does in Transformers.
static bool read_rope(const json_t *config, pt_model_plan *model, pt_error *error) {
    json_t *parameters = pt_json_member(config, "rope_parameters");
    if (pt_json_member(parameters, "full_attention")) // Settings for each kind of layer.
        parameters = pt_json_member(parameters, "full_attention");
    json_t *scaling = pt_json_member(config, "rope_scaling");
    json_t *settings = scaling ? scaling : parameters;
    pt_rope_plan *rope = &model->rope;
    *rope = (pt_rope_plan){.base = 10000, .original_context = model->context};
    const json_t *places[] = {config, parameters, scaling};
    for (size_t i = 0; i < PT_COUNT(places); i++)
        if (!read_real(places[i], "rope_theta", &rope->base, error) ||
            !rotates_whole_heads(places[i], error))
            return false;
    pt_span type =
        pt_json_span_at(settings, pt_json_member(settings, "rope_type") ? "rope_type" : "type");
    if (type.size == 0 || pt_span_is(type, "default"))
        return true;
    bool is_llama3 = pt_span_is(type, "llama3") && model->family == &pt_plan_llama;
    bool is_yarn = pt_span_is(type, "yarn");
    if (!is_llama3 && !is_yarn && !pt_span_is(type, "linear"))
        return PT_FAIL(error, "the RoPE scaling \"%.*s\" is not supported for %s",
                       PT_SPAN_ARGUMENTS(type), model->family->architecture);
    rope->scaling = PT_PLAN_ROPE_LINEAR;
    return read_real(settings, "factor", &rope->factor, error) &&
           read_count(settings, "original_max_position_embeddings", MAX_CONTEXT,
                      &rope->original_context, error) &&
           (!is_llama3 || read_llama3(settings, rope, error)) &&
           (!is_yarn || read_yarn(settings, rope, error));
}

static bool check_ordinary(const json_t *config, pt_error *error) {
    pt_span activation = pt_json_span_at(config, "hidden_act");
    if (activation.size && !pt_span_is(activation, "silu"))
        return PT_FAIL(error, "the hidden_act \"%.*s\" is not supported, only silu",
                       PT_SPAN_ARGUMENTS(activation));
    if (json_is_true(json_object_get(config, "use_sliding_window")))
        return PT_FAIL(error, "use_sliding_window is not supported");
    if (pt_json_member(config, "quantization_config"))
        return PT_FAIL(error,
                       "quantization_config is not supported: convert the unquantized model");
    return true;
}

bool pt_read_model_config(const json_t *config, pt_model_plan *model, pt_error *error) {
    *model = (pt_model_plan){
        .norm_epsilon = 1e-6F,
        .has_output = !json_is_true(json_object_get(config, "tie_word_embeddings")),
    };
    if (read_family(config, model, error) && check_ordinary(config, error) &&
        read_sizes(config, model, error) && read_rope(config, model, error) &&
        read_real(config, "rms_norm_eps", &model->norm_epsilon, error))
        return true;
    pt_error_prefix(error, "config.json");
    return false;
}
