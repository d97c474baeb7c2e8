#include "engine/sampling.h"

static bool check_range(const char *name, float value, float low, float high, pt_error *error) {
    return (value >= low && value <= high) ||
           PT_REFUSE(error, PT_CAUSE_REQUEST, "%s is %g; it must be from %g to %g", name, value,
                     low, high);
}

bool pt_sampling_check(const pt_sampling *settings, size_t vocabulary, pt_error *error) {
    for (size_t i = 0; i < settings->bias_count; i++)
        if ((size_t)settings->biases[i].token >= vocabulary)
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "there is a bias for token %d, outside the vocabulary of %zu",
                             settings->biases[i].token, vocabulary);
    return check_range("the temperature", settings->temperature, 0, 1000, error) &&
           check_range("top-p", settings->top_p, 0, 1, error) &&
           check_range("min-p", settings->min_p, 0, 1, error) &&
           check_range("the repeat penalty", settings->repeat_penalty, 0.001F, 1000, error) &&
           check_range("the frequency penalty", settings->frequency_penalty, -1000, 1000, error) &&
           check_range("the presence penalty", settings->presence_penalty, -1000, 1000, error);
}
