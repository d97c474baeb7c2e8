// How far one set of logits is from another.
#pragma once

#include <stddef.h>

// The KL divergence of `logits` from `reference`, in nats. NaN or infinite if a logit is.
double pt_divergence(const float *reference, const float *logits, size_t count);
