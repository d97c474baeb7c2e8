#include "tune/divergence.h"

#include <math.h>

static double log_sum_exp(const float *logits, size_t count) {
    float largest = -INFINITY;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, logits[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += exp((double)logits[i] - largest);
    return largest + log(sum);
}

double pt_divergence(const float *reference, const float *logits, size_t count) {
    double reference_total = log_sum_exp(reference, count);
    double total = log_sum_exp(logits, count);
    double divergence = 0;
    for (size_t i = 0; i < count; i++) {
        double expected = reference[i] - reference_total;
        divergence += exp(expected) * (expected - (logits[i] - total));
    }
    return divergence;
}
