// Chooses tokens from logits.
#pragma once

#include "base/error.h"
#include "engine/sampling.h"
#include "text/tokens.h"

typedef struct pt_sampler pt_sampler;

// Refuses settings that are out of range.
pt_sampler *pt_sampler_create(const pt_sampling *settings, size_t vocabulary, pt_error *error);
void pt_sampler_free(pt_sampler *sampler);

// `history` is the whole text so far, for the penalties. The logits are overwritten.
pt_token pt_sampler_choose(pt_sampler *sampler, float *logits, const pt_token *history,
                           size_t history_count);

// Finds up to *count of the likeliest tokens, best first. Returns what a logit exceeds its
// log-probability by.
float pt_sampler_rank(pt_sampler *sampler, const float *logits, pt_token *likeliest, size_t *count);
