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
    double from_logits = 0;
    double from_uniform = log((double)count);
    for (size_t i = 0; i < count; i++) {
        double expected = reference[i] - reference_total;
        double probability = exp(expected);
        from_logits += probability * (expected - (logits[i] - total));
        from_uniform += probability * expected;
    }
    return from_logits / fmin(1, fmax(from_uniform, 1e-9));
}
