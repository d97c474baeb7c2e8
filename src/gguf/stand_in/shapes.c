#include "base/numbers.h"
#include "gguf/stand_in/stand_in.h"

#define LLAMA_3_2_ROPE                                                                             \
    {.base = 500000,                                                                               \
     .scaling = PT_PLAN_ROPE_LLAMA3,                                                               \
     .factor = 32,                                                                                 \
     .original_context = 8192,                                                                     \
     .low_frequency_factor = 1,                                                                    \
     .high_frequency_factor = 4}
#define MINISTRAL_3_ROPE                                                                           \
    {.base = 1e6F,                                                                                 \
     .scaling = PT_PLAN_ROPE_YARN,                                                                 \
     .factor = 16,                                                                                 \
     .original_context = 16384,                                                                    \
     .yarn_discount = 1,                                                                           \
     .sharpening = 0.1F}
#define PHI_4_ROPE                                                                                 \
    {.base = 1e4F,                                                                                 \
     .scaling = PT_PLAN_ROPE_LONG,                                                                 \
     .original_context = 4096,                                                                     \
     .attention_factor = 1.190238F}
#define PROPORTIONAL_ROPE(pairs)                                                                   \
    {.base = 1e6F, .scaling = PT_PLAN_ROPE_PROPORTIONAL, .turning_pairs = (pairs)}

// Qwen3 ties its output to its embedding, but its checkpoints store both, and so do most GGUF
// files of it.
// clang-format off
static const pt_stand_in_shape shapes[] = {
    //                               layers width ff    heads kv head vocab  context epsilon
    {{"llama-3.2-1b", &pt_plan_llama, 16,   2048, 8192, 32,   8, 64,  128256, 131072, 1e-5F,
      LLAMA_3_2_ROPE, .has_output = false}, "llama-bpe", .add_bos = true},
    {{"llama-3.2-3b", &pt_plan_llama, 28,   3072, 8192, 24,   8, 128, 128256, 131072, 1e-5F,
      LLAMA_3_2_ROPE, .has_output = false}, "llama-bpe", .add_bos = true},
    {{"qwen2.5-0.5b", &pt_plan_qwen2, 24,   896,  4864, 14,   2, 64,  151936, 32768,  1e-6F,
      {.base = 1e6F}, .has_output = false}, "qwen2", .add_bos = false},
    {{"qwen2.5-1.5b", &pt_plan_qwen2, 28,   1536, 8960, 12,   2, 128, 151936, 32768,  1e-6F,
      {.base = 1e6F}, .has_output = false}, "qwen2", .add_bos = false},
    {{"qwen3-0.6b",   &pt_plan_qwen3, 28,   1024, 3072, 16,   8, 128, 151936, 40960,  1e-6F,
      {.base = 1e6F}, .has_output = true}, "qwen2", .add_bos = false},
    {{"qwen3-1.7b",   &pt_plan_qwen3, 28,   2048, 6144, 16,   8, 128, 151936, 40960,  1e-6F,
      {.base = 1e6F}, .has_output = true}, "qwen2", .add_bos = false},
    {{"smollm2-135m", &pt_plan_llama, 30,   576,  1536, 9,    3, 64,  49152,  8192,   1e-5F,
      {.base = 1e5F}, .has_output = false}, "smollm", .add_bos = false},
    {{"smollm2-360m", &pt_plan_llama, 32,   960,  2560, 15,   5, 64,  49152,  8192,   1e-5F,
      {.base = 1e5F}, .has_output = false}, "smollm", .add_bos = false},
    {{"smollm3-3b", &pt_plan_smollm3, 36,   2048, 11008, 16,  4, 128, 128256, 65536,  1e-6F,
      {.base = 5e6F}, .has_output = false}, "smaug-bpe", .add_bos = false},
    {{"ministral-3-3b", &pt_plan_mistral3, 26, 3072, 9216, 32, 8, 128, 131072, 262144, 1e-5F,
      MINISTRAL_3_ROPE, .has_output = false}, "tekken", .add_bos = true},
    {{"phi-4-mini",   &pt_plan_phi3,  32,   3072, 8192, 24,   8, 128, 200064, 131072, 1e-5F,
      PHI_4_ROPE, .rotated = 96}, "gpt-4o", .add_bos = false},
    {{"gemma-3-1b",  &pt_plan_gemma3, 26,   1152, 6912, 4,    1, 256, 262144, 32768,  1e-6F,
      {.base = 1e6F}, .mixers = "WWWWWA", .window = {.size = 512, .rope_base = 1e4F}},
     "gpt-2", .add_bos = true},
    {{"gemma-4-e2b", &pt_plan_gemma4, 35,   1536, 6144, 8,    1, 512, 262144, 131072, 1e-6F,
      PROPORTIONAL_ROPE(64), .mixers = "WWWWA",
      .window = {.size = 512, .head_size = 256, .rope_base = 1e4F},
      .shared = {.layers = 20, .feed_forward = 12288}, .layer_input = 256, .logit_cap = 30},
     "gpt-2", .add_bos = true},
    {{"qwen3.5-0.8b", &pt_plan_qwen35, 24,  1024, 3584, 8,    2, 256, 248320, 262144, 1e-6F,
      {.base = 1e7F}, .mixers = "DDDA", .rotated = 64, .delta = {16, 16, 128}, .taps = 4},
     "qwen35", .add_bos = false},
    {{"qwen3.5-4b",  &pt_plan_qwen35, 32,   2560, 9216, 16,   4, 256, 248320, 262144, 1e-6F,
      {.base = 1e7F}, .mixers = "DDDA", .rotated = 64, .delta = {16, 32, 128}, .taps = 4},
     "qwen35", .add_bos = false},
    {{"lfm2.5-1.2b",  &pt_plan_lfm2,  16,   2048, 8192, 32,   8, 64,  65536,  128000, 1e-5F,
      {.base = 1e6F}, .mixers = "CCACCACCACACACAC", .taps = 3}, "lfm2", .add_bos = true},
    {{"lfm3-1.7b-qad", &pt_plan_lfm3, 24,   2048, 7680, 16,   4, 128, 128000, 262144, 1e-5F,
      PROPORTIONAL_ROPE(32), .mixers = "CCACWCACWCACWCACWCACWCAC",
      .window = {.size = 256, .rope_base = 1e4F}, .taps = 7}, "lfm2", .add_bos = true},
};
// clang-format on

const pt_stand_in_shape *pt_stand_in_find(pt_span name, pt_error *error) {
    for (size_t i = 0; i < PT_COUNT(shapes); i++)
        if (pt_span_is_any_case(name, shapes[i].model.name))
            return &shapes[i];
    pt_error_set(error, "the shape \"%.*s\" is not one of", PT_SPAN_ARGUMENTS(name));
    for (size_t i = 0; i < PT_COUNT(shapes); i++)
        pt_error_set(error, "%s%s %s", error->message, i ? "," : "", shapes[i].model.name);
    return NULL;
}
