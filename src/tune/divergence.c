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

// The likeliest token after `last`, in an order in which ties go to the lower one.
static size_t next_likeliest(const float *logits, size_t count, size_t last) {
    size_t best = count;
    for (size_t i = 0; i < count; i++)
        if ((last == count || logits[i] < logits[last] ||
             (logits[i] == logits[last] && i > last)) &&
            (best == count || logits[i] > logits[best]))
            best = i;
    return best;
}

// Each term is p log(p / q) - p + q, which needs no sum of 1 to be 0 at best.
double pt_divergence_at_top(const float *reference, const float *logits, size_t count) {
    enum { TOP = 16 };
    double reference_total = log_sum_exp(reference, count);
    double total = log_sum_exp(logits, count);
    double divergence = 0;
    double mass = 0;
    size_t token = next_likeliest(reference, count, count);
    for (size_t rank = 0; rank < TOP && token < count; rank++) {
        double expected = reference[token] - reference_total;
        double found = logits[token] - total;
        divergence += exp(expected) * (expected - found - 1) + exp(found);
        mass += exp(expected);
        token = next_likeliest(reference, count, token);
    }
    return fabs(divergence) / mass; // Rounding can take a sum of zeros below zero.
}
