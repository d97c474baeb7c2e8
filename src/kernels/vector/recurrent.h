// The kernels that carry a state from token to token.
//
// Needs: FLOAT_SUMS, DELTA_VECTORS (how many vectors of values one sweep takes), fused(a, b, c),
// flush_subnormals(), restore_subnormals(mode).
#pragma once

enum { TAP_VECTORS = FLOAT_SUMS / 6 }; // As many as leave their taps and history in registers.

PT_INLINE void convolve_channels(size_t tap_count, const float *taps, float *history,
                                 pt_float_rows input, pt_output out, size_t first) {
    size_t newest = tap_count - 1;
    vfloat weights[TAP_VECTORS][PT_MAX_TAPS];
    vfloat window[TAP_VECTORS][PT_MAX_TAPS];
    UNROLL
    for (size_t i = 0; i < TAP_VECTORS; i++) {
        UNROLL
        for (size_t tap = 0; tap < tap_count; tap++) {
            size_t at = tap * PT_CHUNK_ROWS + first + i * LANES;
            weights[i][tap] = load(taps + at);
            window[i][tap] = tap < newest ? load(history + at) : splat(0);
        }
    }
    for (size_t token = 0; token < out.rows; token++) {
        vfloat sums[TAP_VECTORS];
        UNROLL
        for (size_t i = 0; i < TAP_VECTORS; i++) {
            window[i][newest] = load(input.values + token * input.stride + first + i * LANES);
            sums[i] = weights[i][0] * window[i][0];
            UNROLL
            for (size_t tap = 1; tap < tap_count; tap++) {
                sums[i] = fused(weights[i][tap], window[i][tap], sums[i]);
                window[i][tap - 1] = window[i][tap];
            }
        }
        UNROLL
        for (size_t i = 0; i < TAP_VECTORS; i++)
            store(out.values + token * out.stride + first + i * LANES, sums[i]);
    }
    UNROLL
    for (size_t i = 0; i < TAP_VECTORS; i++) {
        UNROLL
        for (size_t tap = 0; tap < newest; tap++)
            store(history + tap * PT_CHUNK_ROWS + first + i * LANES, window[i][tap]);
    }
}

static void convolve(const float *taps, size_t tap_count, float *history,
                     const pt_float_rows *input, const pt_output *out) {
    for (size_t first = 0; first < PT_CHUNK_ROWS; first += (size_t)TAP_VECTORS * LANES)
        WITH_COUNT(tap_count, PT_MAX_TAPS, convolve_channels, taps, history, *input, *out, first)
}

// A band is the strips of the state that one sweep takes.
enum { BAND_VALUES = DELTA_VECTORS * LANES };

PT_INLINE size_t band_index(size_t size, size_t key, size_t vector) {
    size_t value = vector * LANES;
    return (value / PT_DELTA_STRIP * size + key) * PT_DELTA_STRIP + value % PT_DELTA_STRIP;
}

// Takes a band through one token. `recalled` comes as the band's S^T key, and leaves as that of the
// next sweep: of the next token or, after the last one, of the first token in the band `ahead`.
PT_INLINE void sweep_band(bool last, float *band, const float *ahead, const pt_delta_rows *input,
                          size_t token, size_t first, vfloat recalled[DELTA_VECTORS], float *out) {
    size_t size = input->size;
    const float *key = input->keys + token * size;
    const float *query = input->queries + token * size;
    const float *next_key = last ? input->keys : key + size;
    vfloat decay = splat(input->decays[token]);
    vfloat change[DELTA_VECTORS];
    vfloat sums[DELTA_VECTORS];
    UNROLL
    for (size_t i = 0; i < DELTA_VECTORS; i++) {
        vfloat value = load(input->values + token * size + first + i * LANES);
        change[i] = fused(recalled[i], -decay, value) * input->strengths[token];
        recalled[i] = sums[i] = splat(0);
    }
    for (size_t k = 0; k < size; k++) {
        vfloat keys = splat(key[k]);
        vfloat queries = splat(query[k]);
        vfloat next_keys = splat(next_key[k]);
        UNROLL
        for (size_t i = 0; i < DELTA_VECTORS; i++) {
            size_t at = band_index(size, k, i);
            vfloat line = fused(change[i], keys, load(band + at) * decay);
            store(band + at, line);
            sums[i] = fused(line, queries, sums[i]);
            recalled[i] = fused(last ? load(ahead + at) : line, next_keys, recalled[i]);
        }
    }
    UNROLL
    for (size_t i = 0; i < DELTA_VECTORS; i++)
        store(out + first + i * LANES, sums[i]);
}

// Not inlined, so that no arithmetic moves across the change of mode.
__attribute__((noinline)) static void sweep_state(float *state, const pt_delta_rows *input,
                                                  const pt_output *out) {
    size_t size = input->size;
    vfloat recalled[DELTA_VECTORS] = {0};
    for (size_t k = 0; k < size; k++) {
        UNROLL
        for (size_t i = 0; i < DELTA_VECTORS; i++)
            recalled[i] =
                fused(load(state + band_index(size, k, i)), splat(input->keys[k]), recalled[i]);
    }
    for (size_t first = 0; first < size; first += BAND_VALUES) {
        float *band = state + first * size;
        const float *ahead = first + BAND_VALUES < size ? band + BAND_VALUES * size : band;
        for (size_t token = 0; token < out->rows; token++) {
            float *results = out->values + token * out->stride;
            if (token + 1 < out->rows)
                sweep_band(false, band, ahead, input, token, first, recalled, results);
            else
                sweep_band(true, band, ahead, input, token, first, recalled, results);
        }
    }
}

static void delta_rule(float *state, const pt_delta_rows *input, const pt_output *out) {
    if (!out->rows)
        return;
    unsigned mode = flush_subnormals();
    sweep_state(state, input, out);
    restore_subnormals(mode);
}

static void install_recurrent(pt_kernels *kernels) {
    kernels->convolve = convolve;
    kernels->delta_rule = delta_rule;
}
