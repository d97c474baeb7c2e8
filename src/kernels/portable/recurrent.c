// The kernels that carry a state from token to token, in plain C.
#include <math.h>

#include "kernels/kernels.h"

static void convolve(const float *taps, size_t tap_count, float *history,
                     const pt_float_rows *input, const pt_output *out) {
    for (size_t token = 0; token < out->rows; token++) {
        for (size_t channel = 0; channel < PT_CHUNK_ROWS; channel++) {
            float sum = taps[channel] * history[channel];
            for (size_t tap = 1; tap < tap_count; tap++) {
                size_t at = tap * PT_CHUNK_ROWS + channel;
                float value = tap + 1 < tap_count ? history[at]
                                                  : input->values[token * input->stride + channel];
                sum += taps[at] * value;
                history[at - PT_CHUNK_ROWS] = value;
            }
            out->values[token * out->stride + channel] = sum;
        }
    }
}

// Keeps products away from subnormals, which are slow on some processors.
static float unless_tiny(float value) {
    return fabsf(value) < 0x1p-60F ? 0 : value;
}

static void advance_strip(float *strip, const pt_delta_rows *input, size_t token, size_t first,
                          float *out) {
    size_t size = input->size;
    const float *key = input->keys + token * size;
    const float *query = input->queries + token * size;
    float decay = unless_tiny(input->decays[token]);
    float change[PT_DELTA_STRIP];
    memcpy(change, input->values + token * size + first, sizeof change);
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < PT_DELTA_STRIP; j++) {
            float faded = unless_tiny(strip[i * PT_DELTA_STRIP + j] * decay);
            strip[i * PT_DELTA_STRIP + j] = faded;
            change[j] -= faded * key[i];
        }
    }
    float sums[PT_DELTA_STRIP] = {0};
    for (size_t i = 0; i < size; i++) {
        float gain = key[i] * input->strengths[token];
        for (size_t j = 0; j < PT_DELTA_STRIP; j++) {
            strip[i * PT_DELTA_STRIP + j] += gain * change[j];
            sums[j] += strip[i * PT_DELTA_STRIP + j] * query[i];
        }
    }
    memcpy(out + first, sums, sizeof sums);
}

static void delta_rule(float *state, const pt_delta_rows *input, const pt_output *out) {
    for (size_t first = 0; first < input->size; first += PT_DELTA_STRIP)
        for (size_t token = 0; token < out->rows; token++)
            advance_strip(state + first * input->size, input, token, first,
                          out->values + token * out->stride);
}

void pt_install_portable_recurrent(pt_kernels *kernels) {
    kernels->convolve = convolve;
    kernels->delta_rule = delta_rule;
}
