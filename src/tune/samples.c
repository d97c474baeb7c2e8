#include "tune/samples.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

void pt_samples_add(pt_samples *samples, double value) {
    assert(samples->count < PT_MAX_SAMPLES);
    samples->values[samples->count++] = value;
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double pt_quantile(double *values, size_t count, double share) {
    qsort(values, count, sizeof *values, compare);
    double place = share * (double)(count - 1);
    double below = values[(size_t)floor(place)];
    return below + (values[(size_t)ceil(place)] - below) * (place - floor(place));
}

double pt_samples_quantile(const pt_samples *samples, double share) {
    pt_samples copy = *samples;
    return copy.count ? pt_quantile(copy.values, copy.count, share) : 0;
}

double pt_samples_median(const pt_samples *samples) {
    return pt_samples_quantile(samples, 0.5);
}

double pt_samples_scatter(const pt_samples *samples, double centre) {
    pt_samples distances = *samples;
    for (size_t i = 0; i < distances.count; i++)
        distances.values[i] = fabs(distances.values[i] - centre);
    return 1.4826 * pt_samples_median(&distances); // The factor for a normal distribution.
}

double pt_samples_spread(const pt_samples *samples) {
    double range = pt_samples_quantile(samples, 0.95) - pt_samples_quantile(samples, 0.05);
    return range > 0 ? range / pt_samples_median(samples) : 0;
}

double pt_samples_mean(const pt_samples *samples) {
    double mean = 0;
    for (size_t i = 0; i < samples->count; i++)
        mean += samples->values[i] / (double)samples->count;
    return mean;
}

double pt_samples_deviation(const pt_samples *samples) {
    double mean = pt_samples_mean(samples);
    double squares = 0;
    for (size_t i = 0; i < samples->count; i++)
        squares += (samples->values[i] - mean) * (samples->values[i] - mean);
    return samples->count > 1 ? sqrt(squares / (double)(samples->count - 1)) : 0;
}

pt_samples pt_samples_ratios(const pt_samples *a, const pt_samples *b) {
    pt_samples ratios = {0};
    for (size_t i = 0; i < pt_min(a->count, b->count); i++)
        pt_samples_add(&ratios, a->values[i] / b->values[i]);
    return ratios;
}
