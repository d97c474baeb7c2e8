// How far one set of logits is from another.
#pragma once

#include <stddef.h>

// The KL divergence of `logits` from `reference`, in nats. A stand-in's predictions are so flat
// that any two are close, so where the reference is less than one nat from a uniform guess, the
// result is in units of that distance. It is NaN or infinite if a logit is.
double pt_divergence(const float *reference, const float *logits, size_t count);
