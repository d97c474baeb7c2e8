// How the next token is chosen. The names and their order of effect are llama.cpp's: biases,
// penalties, top-k, top-p, min-p, then temperature.
#pragma once

#include "base/error.h"
#include "text/tokens.h"

typedef struct pt_token_bias {
    pt_token token;
    float bias; // Added to its logit.
} pt_token_bias;

typedef struct pt_sampling {
    float temperature; // 0 always takes the likeliest token.
    size_t top_k;      // 0 for no limit.
    float top_p;
    float min_p;
    size_t penalty_window; // How many of the last tokens the penalties count.
    float repeat_penalty;
    float frequency_penalty;
    float presence_penalty;
    uint64_t seed;
    const pt_token_bias *biases;
    size_t bias_count;
} pt_sampling;

#define PT_DEFAULT_SAMPLING                                                                        \
    ((pt_sampling){.temperature = 0.8F,                                                            \
                   .top_k = 40,                                                                    \
                   .top_p = 0.95F,                                                                 \
                   .min_p = 0.05F,                                                                 \
                   .penalty_window = 64,                                                           \
                   .repeat_penalty = 1})

// Refuses settings that are out of range.
bool pt_sampling_check(const pt_sampling *settings, size_t vocabulary, pt_error *error);
