// Repeated measurements of one speed. Samples of different things with the same index were taken
// in the same round, so their ratio is free of the machine's slow drift.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { PT_MAX_SAMPLES = 200 };

typedef struct pt_samples {
    double values[PT_MAX_SAMPLES];
    size_t count;
} pt_samples;

void pt_samples_add(pt_samples *samples, double value);

// Of any number of values but none, which it sorts.
double pt_quantile(double *values, size_t count, double share);

// Each is 0 when there are too few samples.
double pt_samples_median(const pt_samples *samples);
double pt_samples_mean(const pt_samples *samples);
double pt_samples_deviation(const pt_samples *samples);
double pt_samples_quantile(const pt_samples *samples, double share); // Interpolated; 0.95 is P95.

// The deviation from `centre`, estimated from the median distance, which outliers cannot inflate.
double pt_samples_scatter(const pt_samples *samples, double centre);

// From the 5th percentile to the 95th, over the median.
double pt_samples_spread(const pt_samples *samples);

#define PT_MAX_SPREAD 0.25 // A figure with more is unsafe to publish.

// a / b, round by round.
pt_samples pt_samples_ratios(const pt_samples *a, const pt_samples *b);

// Who goes at `turn` of a round. Every other round runs backwards, so that a device that is slowing
// down favours nobody.
static inline size_t pt_interleave(size_t round, size_t turn, size_t count) {
    return round % 2 ? count - 1 - turn : turn;
}
