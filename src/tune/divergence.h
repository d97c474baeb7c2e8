// How far one set of logits is from another.
#pragma once

#include <stddef.h>

// The KL divergence of `logits` from `reference`, in nats. NaN or infinite if a logit is.
double pt_divergence(const float *reference, const float *logits, size_t count);

// The same for an engine that tells only its likeliest tokens: over the few that the reference
// finds likeliest, and in proportion to their probability. It is close to pt_divergence for small
// errors, however flat the distribution is.
double pt_divergence_at_top(const float *reference, const float *logits, size_t count);
