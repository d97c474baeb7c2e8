// A model's GGUF file, described: its sizes and its vocabulary. Stand-ins, converted models and
// files that are read differ only in where these come from.
#pragma once

#include "gguf/family.h"
#include "gguf/format.h"

typedef enum pt_rope_scaling_plan {
    PT_PLAN_ROPE_PLAIN,
    PT_PLAN_ROPE_LINEAR,
    PT_PLAN_ROPE_YARN,
    PT_PLAN_ROPE_LLAMA3,
    PT_PLAN_ROPE_PROPORTIONAL, // Its factors stop all but the first pairs.
    PT_PLAN_ROPE_LONG,         // It has one set of factors for short contexts, and one for long.
} pt_rope_scaling_plan;

typedef struct pt_rope_plan {
    float base;
    pt_rope_scaling_plan scaling;
    float factor;
    uint32_t original_context;
    float low_frequency_factor, high_frequency_factor; // Llama 3's.
    float attention_factor, beta_fast, beta_slow;      // YaRN's; 0 leaves the default.
    float yarn_discount;    // How much of YaRN's gain in magnitude is taken back.
    float sharpening;       // Queries grow by this times the log of the original contexts so far.
    uint32_t turning_pairs; // Of proportional RoPE.
} pt_rope_plan;

enum { PT_MAX_LAYERS = 1024, PT_MAX_PATTERN = 128, PT_MAX_CONTEXT = 1 << 24 };

typedef struct pt_model_plan {
    const char *name;
    const pt_family_plan *family;
    uint32_t layers, width, feed_forward, heads, kv_heads, head_size, vocabulary, context;
    float norm_epsilon;
    pt_rope_plan rope;
    bool has_output; // Otherwise the embedding is the output matrix too.

    // The rest is zero in a model that has no such part, or none that differs from the above.
    char mixers[PT_MAX_PATTERN + 1]; // A pt_mixer a layer, repeated to the end.
    uint32_t rotated;                // How many values of a head RoPE turns.
    struct {
        uint32_t size, kv_heads, head_size, rotated;
        float rope_base;
    } window;
    struct {
        uint32_t layers; // The last ones. They read the keys and values of those before.
        uint32_t feed_forward;
    } shared;
    struct {
        uint32_t key_heads, value_heads, head_size;
    } delta;
    uint32_t taps;        // Of a recurrent layer's convolution.
    uint32_t layer_input; // The width of the embedding that each layer has of its own.
    float logit_cap;
} pt_model_plan;

typedef struct pt_layer_plan {
    pt_mixer mixer;
    uint32_t feed_forward;
    uint32_t kv_heads, head_size; // Zero in a recurrent layer.
    bool has_rope;
    uint32_t keeper; // The layer that keeps its state: itself, unless it shares.
} pt_layer_plan;

pt_layer_plan pt_plan_layer(const pt_model_plan *model, uint32_t layer);

// How many values of a head RoPE turns in layers of this kind.
uint32_t pt_plan_rotated(const pt_model_plan *model, pt_mixer mixer);

// Of a DeltaNet layer's convolution: queries, keys and values.
static inline size_t pt_delta_channels(const pt_model_plan *model) {
    return (size_t)(2 * model->delta.key_heads + model->delta.value_heads) * model->delta.head_size;
}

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

// Byte-level BPE has merges; SentencePiece has scores; Gemma 4 has both, and uses the merges.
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
