// How well a model predicts a text, measured as llama-perplexity does so that the figures compare:
// the text is cut into chunks, each is read from an empty state, with BOS in place of its first
// token if the model uses one, and only its second half is scored.
#pragma once

#include "engine/engine.h"
#include "tune/base_logits.h"

enum { PT_DEFAULT_CHUNK_TOKENS = 512 };

typedef struct pt_perplexity_task {
    size_t chunk_tokens; // With a base, the base's.
    size_t max_chunks;
    const pt_span *text; // With a base it may be NULL, and must otherwise be the base's text.
    const pt_base_logits *base; // NULL for perplexity alone.
} pt_perplexity_task;

typedef struct pt_estimate {
    double value;
    double error; // The standard error.
} pt_estimate;

typedef struct pt_perplexity {
    size_t chunks;
    size_t scored_tokens;
    pt_estimate perplexity;

    // Only against a base.
    double base_perplexity;
    pt_estimate mean_kld; // Of the model from the base, in nats.
    double max_kld;
    double same_top; // The share of positions where the model's likeliest token is the base's.
} pt_perplexity;

bool pt_measure_perplexity(pt_engine *engine, const pt_perplexity_task *task,
                           const pt_progress *progress, pt_perplexity *result, pt_error *error);
