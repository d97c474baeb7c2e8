#include "gguf/convert/config.h"

#include "base/numbers.h"
#include "gguf/convert/layer_config.h"
#include "gguf/convert/rope_config.h"
#include "gguf/convert/settings.h"

// Each model_type, with what Transformers takes where published files leave a setting out.
static const pt_model_plan defaults[] = {
    {"llama", &pt_plan_llama, .norm_epsilon = 1e-6F, .rope.base = 1e4F, .has_output = true},
    {"qwen2", &pt_plan_qwen2, .norm_epsilon = 1e-6F, .rope.base = 1e4F, .has_output = true},
    {"qwen3", &pt_plan_qwen3, .norm_epsilon = 1e-6F, .rope.base = 1e4F, .has_output = true},
    {"qwen3_5_text", &pt_plan_qwen35, .norm_epsilon = 1e-6F, .rope.base = 1e4F, .has_output = true},
    {"gemma3_text", &pt_plan_gemma3, .heads = 8, .kv_heads = 4, .head_size = 256,
     .vocabulary = 262208, .context = 131072, .norm_epsilon = 1e-6F, .rope.base = 1e6F},
    {"gemma4_text", &pt_plan_gemma4, .head_size = 256, .norm_epsilon = 1e-6F, .rope.base = 1e6F},
    {"lfm2", &pt_plan_lfm2, .norm_epsilon = 1e-5F, .rope.base = 1e6F},
    {"phi3", &pt_plan_phi3, .norm_epsilon = 1e-5F, .rope.base = 1e4F, .has_output = true},
    {"smollm3", &pt_plan_smollm3, .norm_epsilon = 1e-6F, .rope.base = 2e6F},
    {"ministral3", &pt_plan_mistral3, .norm_epsilon = 1e-5F, .rope.base = 1e6F},
};

const json_t *pt_text_config(const json_t *config) {
    const json_t *text = json_object_get(config, "text_config");
    return json_is_object(text) ? text : config;
}

static bool read_defaults(const json_t *config, pt_model_plan *model, pt_error *error) {
    pt_span type = pt_json_span_at(config, "model_type");
    for (size_t i = 0; i < PT_COUNT(defaults); i++) {
        *model = defaults[i];
        if (pt_span_is(type, model->name))
            return true;
    }
    pt_error_set(error, "the model_type '%.*s' is not supported, only", PT_SPAN_ARGUMENTS(type));
    for (size_t i = 0; i < PT_COUNT(defaults); i++)
        pt_error_set(error, "%s%s %s", error->message, i ? "," : "", defaults[i].name);
    error->cause = PT_CAUSE_UNSUPPORTED;
    return false;
}

static bool read_length(const json_t *config, const char *key, uint32_t *value, pt_error *error) {
    return pt_setting_count(config, key, PT_MAX_CONFIG_LENGTH, value, error);
}

static bool read_heads(const json_t *config, pt_model_plan *model, pt_error *error) {
    if (!pt_setting_count(config, "num_attention_heads", PT_MAX_CONFIG_HEADS, &model->heads, error))
        return false;
    if (!model->kv_heads)
        model->kv_heads = model->heads;
    if (!model->head_size)
        model->head_size = model->width / model->heads;
    if (!pt_setting_count(config, "num_key_value_heads", PT_MAX_CONFIG_HEADS, &model->kv_heads,
                          error) ||
        !read_length(config, "head_dim", &model->head_size, error))
        return false;
    if (model->heads % model->kv_heads != 0)
        return PT_FAIL(error, "%u attention heads cannot share %u key-value heads evenly",
                       model->heads, model->kv_heads);
    return model->head_size % 2 == 0 ||
           PT_FAIL(error, "heads of %u values cannot be rotated in pairs", model->head_size);
}

static bool read_sizes(const json_t *config, pt_model_plan *model, pt_error *error) {
    const char *feed_forward =
        pt_json_member(config, "block_ff_dim") ? "block_ff_dim" : "intermediate_size";
    const char *epsilon = model->family == &pt_plan_lfm2 ? "norm_eps" : "rms_norm_eps";
    return pt_setting_count(config, "num_hidden_layers", PT_MAX_LAYERS, &model->layers, error) &&
           read_length(config, "hidden_size", &model->width, error) &&
           read_length(config, feed_forward, &model->feed_forward, error) &&
           read_length(config, "vocab_size", &model->vocabulary, error) &&
           pt_setting_count(config, "max_position_embeddings", PT_MAX_CONFIG_CONTEXT,
                            &model->context, error) &&
           read_heads(config, model, error) &&
           pt_setting_real(config, epsilon, &model->norm_epsilon, error);
}

static bool check_ordinary(const json_t *config, const pt_family_plan *family, pt_error *error) {
    const char *key = family->uses_gelu ? "hidden_activation" : "hidden_act";
    const char *usual = family->uses_gelu ? "gelu_pytorch_tanh" : "silu";
    pt_span activation = pt_json_span_at(pt_text_config(config), key);
    if (activation.size && !pt_span_is(activation, usual))
        return PT_FAIL(error, "the %s \"%.*s\" is not supported, only %s", key,
                       PT_SPAN_ARGUMENTS(activation), usual);
    if (pt_json_member(config, "quantization_config"))
        return PT_FAIL(error,
                       "quantization_config is not supported: convert the unquantized model");
    return pt_setting_refuse(pt_text_config(config), "use_sliding_window", error);
}

static void read_tying(const json_t *config, pt_model_plan *model) {
    const json_t *tied = json_object_get(config, "tie_word_embeddings");
    if (json_is_boolean(tied))
        model->has_output = json_is_false(tied);
}

bool pt_read_model_config(const json_t *config, pt_model_plan *model, pt_error *error) {
    const json_t *text = pt_text_config(config);
    if (!read_defaults(text, model, error) || !check_ordinary(config, model->family, error) ||
        !read_sizes(text, model, error) || !pt_read_layer_config(text, model, error) ||
        !pt_read_rope_config(text, model, error)) {
        pt_error_prefix(error, "config.json");
        return false;
    }
    read_tying(text, model);
    read_tying(config, model);
    return true;
}
