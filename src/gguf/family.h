// The model families that the native engine runs. Each is the few ways in which it differs from
// llama; a model's sizes are in its plan.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"

// What carries information between a layer's tokens. A plan spells its layers in these letters.
typedef enum pt_mixer {
    PT_MIX_ATTENTION = 'A',
    PT_MIX_WINDOW = 'W', // Attention to the last few positions.
    PT_MIX_CONVOLUTION = 'C',
    PT_MIX_DELTA = 'D', // A gated DeltaNet.
} pt_mixer;

static inline bool pt_is_recurrent(pt_mixer mixer) {
    return mixer == PT_MIX_CONVOLUTION || mixer == PT_MIX_DELTA;
}

// What attention's result is multiplied by.
typedef enum pt_attention_gate {
    PT_UNGATED,
    PT_GATED_BY_VALUE, // Each head of the query matrix is followed by as many gates.
    PT_GATED_BY_HEAD,
} pt_attention_gate;

typedef struct pt_family_plan {
    const char *architecture;
    pt_mixer recurrence;       // Of the layers without attention, if it has any.
    uint32_t attention_period; // Unless a file says otherwise, each this many layers end in 'A'.
    uint32_t unrotated_period; // Each this many layers end in one without RoPE.
    pt_attention_gate attention_gate;
    bool has_windows;
    bool has_qkv_biases;
    bool has_qk_norms;
    bool has_post_norms;     // A block's result is normalized before it joins the residual.
    bool has_layer_scales;   // A layer ends by scaling the residual.
    bool normalizes_values;  // And leaves the scores unscaled.
    bool rotates_neighbours; // RoPE pairs neighbouring values, not the two halves of a head.
    bool fuses_matrices;     // One tensor holds Q, K and V, and another the gate and up.
    bool scales_embedding;   // By the root of the width.
    bool uses_gelu;
    const char *feed_forward_norm, *output_norm; // Where these tensors have other names.
} pt_family_plan;

extern const pt_family_plan pt_plan_llama, pt_plan_qwen2, pt_plan_qwen3, pt_plan_qwen35,
    pt_plan_gemma3, pt_plan_gemma4, pt_plan_lfm2, pt_plan_lfm3, pt_plan_phi3, pt_plan_smollm3,
    pt_plan_mistral3;

// Fails with PT_CAUSE_UNSUPPORTED, calling the name a `kind`, such as "architecture".
const pt_family_plan *pt_family_find(const char *kind, pt_span name, pt_error *error);

typedef struct pt_family_key {
    char text[96];
} pt_family_key;

// The whole name of one of the family's GGUF keys.
pt_family_key pt_family_key_of(const pt_family_plan *family, const char *name);
