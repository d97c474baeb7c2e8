#include "gguf/family.h"

#include <stdio.h>

#include "base/numbers.h"

const pt_family_plan pt_plan_llama = {.architecture = "llama", .rotates_neighbours = true};
const pt_family_plan pt_plan_qwen2 = {.architecture = "qwen2", .has_qkv_biases = true};
const pt_family_plan pt_plan_qwen3 = {.architecture = "qwen3", .has_qk_norms = true};
const pt_family_plan pt_plan_phi3 = {.architecture = "phi3", .fuses_matrices = true};
const pt_family_plan pt_plan_mistral3 = {.architecture = "mistral3", .rotates_neighbours = true};

const pt_family_plan pt_plan_smollm3 = {
    .architecture = "smollm3",
    .unrotated_period = 4,
    .rotates_neighbours = true,
};

const pt_family_plan pt_plan_qwen35 = {
    .architecture = "qwen35",
    .recurrence = PT_MIX_DELTA,
    .attention_period = 4,
    .attention_gate = PT_GATED_BY_VALUE,
    .has_qk_norms = true,
    .feed_forward_norm = "post_attention_norm.weight",
};

const pt_family_plan pt_plan_gemma3 = {
    .architecture = "gemma3",
    .attention_period = 6,
    .has_windows = true,
    .has_qk_norms = true,
    .has_post_norms = true,
    .scales_embedding = true,
    .uses_gelu = true,
};

const pt_family_plan pt_plan_gemma4 = {
    .architecture = "gemma4",
    .has_windows = true,
    .has_qk_norms = true,
    .has_post_norms = true,
    .has_layer_scales = true,
    .normalizes_values = true,
    .scales_embedding = true,
    .uses_gelu = true,
};

const pt_family_plan pt_plan_lfm2 = {
    .architecture = "lfm2",
    .recurrence = PT_MIX_CONVOLUTION,
    .has_qk_norms = true,
    .output_norm = "token_embd_norm.weight",
};

const pt_family_plan pt_plan_lfm3 = {
    .architecture = "lfm3",
    .recurrence = PT_MIX_CONVOLUTION,
    .attention_gate = PT_GATED_BY_HEAD,
    .has_windows = true,
    .has_qk_norms = true,
    .has_post_norms = true,
};

const pt_family_plan *pt_family_find(const char *kind, pt_span name, pt_error *error) {
    static const pt_family_plan *const families[] = {
        &pt_plan_llama,  &pt_plan_qwen2,   &pt_plan_qwen3,   &pt_plan_qwen35,
        &pt_plan_gemma3, &pt_plan_gemma4,  &pt_plan_lfm2,    &pt_plan_lfm3,
        &pt_plan_phi3,   &pt_plan_smollm3, &pt_plan_mistral3};
    for (size_t i = 0; i < PT_COUNT(families); i++)
        if (pt_span_is(name, families[i]->architecture))
            return families[i];
    pt_error_set(error, "the %s '%.*s' is not supported, only", kind, PT_SPAN_ARGUMENTS(name));
    for (size_t i = 0; i < PT_COUNT(families); i++)
        pt_error_set(error, "%s%s %s", error->message, i ? "," : "", families[i]->architecture);
    error->cause = PT_CAUSE_UNSUPPORTED;
    return NULL;
}

pt_family_key pt_family_key_of(const pt_family_plan *family, const char *name) {
    pt_family_key key;
    snprintf(key.text, sizeof key.text, "%s.%s", family->architecture, name);
    return key;
}
