#include "store/library/catalog.h"

#include "base/numbers.h"

#define APACHE "Apache 2.0"
#define LLAMA "Llama 3.2 Community License"
#define LFM "LFM Open License"

// clang-format off
static const pt_catalog_model models[] = {
    {"smollm2-135m", "SmolLM2 135M Instruct", "llama", APACHE,
     "HuggingFaceTB/SmolLM2-135M-Instruct", NULL,
     {{"Q8_0", 0}, {"Q4_0", 0}}},
    {"smollm2-360m", "SmolLM2 360M Instruct", "llama", APACHE,
     "HuggingFaceTB/SmolLM2-360M-Instruct", NULL,
     {{"Q8_0", 0}, {"Q4_0", 0}}},
    {"qwen2.5-0.5b", "Qwen2.5 0.5B Instruct", "qwen2", APACHE,
     "bartowski/Qwen2.5-0.5B-Instruct-GGUF", "Qwen2.5-0.5B-Instruct",
     {{"Q4_K_M", 397808192}, {"Q4_0", 352972352}, {"Q8_0", 0}}},
    {"qwen3-0.6b", "Qwen3 0.6B", "qwen3", APACHE,
     "bartowski/Qwen_Qwen3-0.6B-GGUF", "Qwen_Qwen3-0.6B",
     {{"Q4_K_M", 484220320}, {"Q4_0", 0}, {"Q8_0", 0}}},
    {"llama-3.2-1b", "Llama 3.2 1B Instruct", "llama", LLAMA,
     "bartowski/Llama-3.2-1B-Instruct-GGUF", "Llama-3.2-1B-Instruct",
     {{"Q4_K_M", 807694464}, {"Q4_0", 773025920}, {"Q8_0", 0}}},
    {"qwen2.5-1.5b", "Qwen2.5 1.5B Instruct", "qwen2", APACHE,
     "bartowski/Qwen2.5-1.5B-Instruct-GGUF", "Qwen2.5-1.5B-Instruct",
     {{"Q4_K_M", 986048768}, {"Q4_0", 0}, {"Q8_0", 0}}},
    {"qwen3-1.7b", "Qwen3 1.7B", "qwen3", APACHE,
     "bartowski/Qwen_Qwen3-1.7B-GGUF", "Qwen_Qwen3-1.7B",
     {{"Q4_K_M", 1282439584}, {"Q4_0", 0}, {"Q8_0", 0}}},
    {"llama-3.2-3b", "Llama 3.2 3B Instruct", "llama", LLAMA,
     "bartowski/Llama-3.2-3B-Instruct-GGUF", "Llama-3.2-3B-Instruct",
     {{"Q4_K_M", 2019377696}, {"Q4_0", 0}, {"Q8_0", 0}}},
    {"qwen3.5-0.8b", "Qwen3.5 0.8B", "qwen35", APACHE,
     "unsloth/Qwen3.5-0.8B-GGUF", "Qwen3.5-0.8B",
     {{"Q4_K_M", 532517120}, {"Q4_0", 507154688}}},
    {"lfm2.5-1.2b", "LFM2.5 1.2B Instruct", "lfm2", LFM,
     "LiquidAI/LFM2.5-1.2B-Instruct-GGUF", "LFM2.5-1.2B-Instruct",
     {{"Q4_K_M", 730895168}, {"Q4_0", 695751488}}},
    {"gemma-3-1b", "Gemma 3 1B Instruct", "gemma3", "Gemma Terms of Use",
     "ggml-org/gemma-3-1b-it-GGUF", "gemma-3-1b-it",
     {{"Q4_K_M", 806058240}, {"Q8_0", 1069306368}}},
    {"lfm3-1.7b-qad", "LFM3 1.7B QAD", "lfm3", LFM,
     "LiquidAI/LFM3-1.7B-GGUF", "LFM3-1.7B-QAD",
     {{"Q4_0", 1049615680}}},
    {"smollm3-3b", "SmolLM3 3B", "smollm3", APACHE,
     "bartowski/HuggingFaceTB_SmolLM3-3B-GGUF", "HuggingFaceTB_SmolLM3-3B",
     {{"Q4_K_M", 1915305792}, {"Q4_0", 1811455808}}},
    {"ministral-3-3b", "Ministral 3 3B Instruct", "mistral3", APACHE,
     "mistralai/Ministral-3-3B-Instruct-2512-GGUF", "Ministral-3-3B-Instruct-2512",
     {{"Q4_K_M", 2147023008}, {"Q8_0", 0}}},
    {"phi-4-mini", "Phi-4 mini Instruct", "phi3", "MIT",
     "bartowski/microsoft_Phi-4-mini-instruct-GGUF", "microsoft_Phi-4-mini-instruct",
     {{"Q4_K_M", 2491874688}, {"Q4_0", 2331442560}, {"Q8_0", 4084611456}}},
    {"qwen3.5-4b", "Qwen3.5 4B", "qwen35", APACHE,
     "unsloth/Qwen3.5-4B-GGUF", "Qwen3.5-4B",
     {{"Q4_K_M", 2740937888}, {"Q4_0", 2583221408}}},
    {"gemma-4-e2b", "Gemma 4 E2B Instruct", "gemma4", APACHE,
     "ggml-org/gemma-4-E2B-it-GGUF", "gemma-4-E2B-it",
     {{"Q4_0", 2841481184}, {"Q8_0", 4967495040}}},
};
// clang-format on

const pt_catalog_model *pt_catalog_at(size_t index) {
    return index < PT_COUNT(models) ? &models[index] : NULL;
}

const pt_catalog_model *pt_catalog_find(pt_span name) {
    for (size_t i = 0; i < PT_COUNT(models); i++)
        if (pt_span_is_any_case(name, models[i].name))
            return &models[i];
    return NULL;
}

const char *pt_catalog_trade_off(const pt_catalog_variant *variant) {
    if (strcmp(variant->quantization, "Q4_K_M") == 0)
        return "Good answers at a small size: the usual choice";
    if (strcmp(variant->quantization, "Q4_0") == 0)
        return "The smallest, and the one for a GPU; its answers are a little worse";
    return "Nearly the original's answers, but larger and slower";
}
