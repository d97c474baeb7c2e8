// The GGUF file of a llama, qwen2 or qwen3 model, described before it is written: its sizes, its
// vocabulary and its tensors. Stand-ins and converted models differ only in where these come from.
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "gguf/format.h"
#include "gguf/tensor_type.h"

typedef struct pt_family_plan {
    const char *architecture;
    bool has_qkv_biases;
    bool has_qk_norms;
    bool rotates_neighbours; // RoPE pairs neighbouring values, not the two halves of a head.
} pt_family_plan;

extern const pt_family_plan pt_plan_llama, pt_plan_qwen2, pt_plan_qwen3;

// Fails with PT_CAUSE_UNSUPPORTED, calling the name a `kind`, such as "architecture".
const pt_family_plan *pt_family_find(const char *kind, pt_span name, pt_error *error);

typedef enum pt_rope_scaling_plan {
    PT_PLAN_ROPE_PLAIN,
    PT_PLAN_ROPE_LINEAR,
    PT_PLAN_ROPE_YARN,
    PT_PLAN_ROPE_LLAMA3,
} pt_rope_scaling_plan;

typedef struct pt_rope_plan {
    float base;
    pt_rope_scaling_plan scaling;
    float factor;
    uint32_t original_context;
    float low_frequency_factor, high_frequency_factor; // Llama 3's.
    float attention_factor, beta_fast, beta_slow;      // YaRN's; 0 leaves the default.
} pt_rope_plan;

typedef struct pt_model_plan {
    const char *name;
    const pt_family_plan *family;
    uint32_t layers, width, feed_forward, heads, kv_heads, head_size, vocabulary, context;
    float norm_epsilon;
    pt_rope_plan rope;
    bool has_output; // Otherwise the embedding is the output matrix too.
} pt_model_plan;

typedef enum pt_template_use {
    PT_TEMPLATE_USUAL,
    PT_TEMPLATE_TOOLS,
    PT_TEMPLATE_USES
} pt_template_use;

typedef enum pt_special_role {
    PT_SPECIAL_BOS,
    PT_SPECIAL_EOS,
    PT_SPECIAL_UNKNOWN,
    PT_SPECIAL_PADDING,
    PT_SPECIAL_COUNT,
} pt_special_role;

// Byte-level BPE has merges; SentencePiece has scores.
typedef struct pt_vocabulary_plan {
    const char *pre_tokenizer;
    size_t count;
    pt_span *tokens;
    int32_t *types;
    float *scores;
    pt_span *merges;
    size_t merge_count;
    char *text;                            // Storage for the spans that have no other owner.
    int32_t special_ids[PT_SPECIAL_COUNT]; // -1 for none.
    bool add_bos, add_eos, add_space_prefix;
    bool composes_characters; // Text is put in Unicode's NFC first.
    pt_span chat_templates[PT_TEMPLATE_USES];
} pt_vocabulary_plan;

void pt_vocabulary_plan_free(pt_vocabulary_plan *vocabulary);

typedef enum pt_tensor_role {
    PT_TENSOR_ROPE_FACTORS,
    PT_TENSOR_EMBEDDING,
    PT_TENSOR_OUTPUT,
    PT_TENSOR_NORM,
    PT_TENSOR_HEAD_NORM,
    PT_TENSOR_BIAS,
    PT_TENSOR_QUERY,
    PT_TENSOR_KEY,
    PT_TENSOR_VALUE,
    PT_TENSOR_DOWN,
    PT_TENSOR_OTHER_MATRIX,
} pt_tensor_role;

typedef struct pt_tensor_plan {
    char name[PT_GGUF_NAME_SIZE];
    char transformers_name[PT_GGUF_NAME_SIZE];
    pt_tensor_role role;
    uint32_t layer;
    size_t row_length, rows;
    pt_tensor_type type; // F32 until a mix chooses.
} pt_tensor_plan;

// Lists the model's tensors in the order that they are used. The caller frees them.
pt_tensor_plan *pt_plan_tensors(const pt_model_plan *model, size_t *count, pt_error *error);
