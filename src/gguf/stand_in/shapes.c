#include "base/numbers.h"
#include "gguf/stand_in/stand_in.h"

#define LLAMA_3_2_ROPE                                                                             \
    {.base = 500000,                                                                               \
     .scaling = PT_PLAN_ROPE_LLAMA3,                                                               \
     .factor = 32,                                                                                 \
     .original_context = 8192,                                                                     \
     .low_frequency_factor = 1,                                                                    \
     .high_frequency_factor = 4}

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
