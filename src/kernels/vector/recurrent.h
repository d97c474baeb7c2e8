// The kernels that carry a state from token to token.
//
// Needs: FLOAT_SUMS, DELTA_VECTORS (how many vectors of values one sweep takes), fused(a, b, c),
// four_floats, load_four(values), flush_subnormals(), restore_subnormals(mode).
#pragma once

enum { TAP_VECTORS = FLOAT_SUMS / 6 };

// How many vectors of channels leave room in the registers for their taps and history.
PT_INLINE size_t tap_vectors(size_t tap_count) {
    return tap_count <= 4 ? TAP_VECTORS : TAP_VECTORS / 2;
}

PT_INLINE void convolve_channels(size_t tap_count, const float *taps, float *history,
                                 pt_float_rows input, pt_output out, size_t first) {
    size_t vectors = tap_vectors(tap_count);
    size_t newest = tap_count - 1;
    vfloat weights[TAP_VECTORS][PT_MAX_TAPS];
    vfloat window[TAP_VECTORS][PT_MAX_TAPS];
    UNROLL
    for (size_t i = 0; i < vectors; i++) {
        UNROLL
        for (size_t tap = 0; tap < tap_count; tap++) {
            size_t at = tap * PT_CHUNK_ROWS + first + i * LANES;
            weights[i][tap] = load(taps + at);
            window[i][tap] = tap < newest ? load(history + at) : splat(0);
        }
    }
#pragma GCC unroll 4 // Then the window slides without copies.
    for (size_t token = 0; token < out.rows; token++) {
        vfloat sums[TAP_VECTORS];
        UNROLL
        for (size_t i = 0; i < vectors; i++) {
            window[i][newest] = load(input.values + token * input.stride + first + i * LANES);
            sums[i] = weights[i][0] * window[i][0];
            UNROLL
            for (size_t tap = 1; tap < tap_count; tap++) {
                sums[i] = fused(weights[i][tap], window[i][tap], sums[i]);
                window[i][tap - 1] = window[i][tap];
            }
        }
        UNROLL
        for (size_t i = 0; i < vectors; i++)
            store(out.values + token * out.stride + first + i * LANES, sums[i]);
    }
    UNROLL
    for (size_t i = 0; i < vectors; i++) {
        UNROLL
        for (size_t tap = 0; tap < newest; tap++)
            store(history + tap * PT_CHUNK_ROWS + first + i * LANES, window[i][tap]);
    }
}

static void convolve(const float *taps, size_t tap_count, float *history,
                     const pt_float_rows *input, const pt_output *out) {
    for (size_t first = 0; first < PT_CHUNK_ROWS; first += tap_vectors(tap_count) * LANES)
        WITH_COUNT(tap_count, PT_MAX_TAPS, convolve_channels, taps, history, *input, *out, first)
}

enum {
    BAND_VALUES = DELTA_VECTORS * LANES, // A band is the strips of the state that one sweep takes.
    STEP_KEYS = 4,
    DELTA_PREFETCH_KEYS = 64,
    STEP_FLOATS = STEP_KEYS * PT_DELTA_STRIP,
};

PT_INLINE size_t band_index(size_t size, size_t key, size_t vector) {
    size_t value = vector * LANES;
    return (value / PT_DELTA_STRIP * size + key) * PT_DELTA_STRIP + value % PT_DELTA_STRIP;
}

typedef struct sweep {
    vfloat decay;
    vfloat change[DELTA_VECTORS];
    vfloat answers[DELTA_VECTORS];  // S^T query.
    vfloat recalled[DELTA_VECTORS]; // S^T key, for the next sweep.
} sweep;

PT_INLINE void sweep_keys(bool last, size_t size, sweep *sums, float *band, const float *ahead,
                          four_floats keys, four_floats queries, four_floats next_keys) {
    UNROLL
    for (size_t k = 0; k < STEP_KEYS; k++) {
        vfloat lines[DELTA_VECTORS];
        UNROLL
        for (size_t i = 0; i < DELTA_VECTORS; i++)
            lines[i] = fused(sums->change[i], splat(keys[k]),
                             load(band + band_index(size, k, i)) * sums->decay);
        UNROLL
        for (size_t i = 0; i < DELTA_VECTORS; i++) {
            size_t at = band_index(size, k, i);
            sums->answers[i] = fused(lines[i], splat(queries[k]), sums->answers[i]);
            sums->recalled[i] =
                fused(last ? load(ahead + at) : lines[i], splat(next_keys[k]), sums->recalled[i]);
        }
        UNROLL
        for (size_t i = 0; i < DELTA_VECTORS; i++)
            store(band + band_index(size, k, i), lines[i]);
    }
}

// Sweeps that only compute take turns to fetch the next band. The last one is reading it.
PT_INLINE void prefetch_step(bool last, size_t size, const float *ahead, size_t token) {
    size_t lines = last ? STEP_KEYS : 1;
    size_t first = last ? DELTA_PREFETCH_KEYS : token % STEP_KEYS;
    UNROLL
    for (size_t value = 0; value < BAND_VALUES; value += PT_DELTA_STRIP) {
        UNROLL
        for (size_t k = 0; k < lines; k++)
            __builtin_prefetch(ahead + value * size + (first + k) * PT_DELTA_STRIP);
    }
}

// Takes the band of values from `first` through one token. The next sweep is that of the next
// token or, after the last, the first one in the next band: so reading memory overlaps the work.
PT_INLINE void sweep_band(bool last, size_t size, sweep *sums, float *state,
                          const pt_delta_rows *input, size_t token, size_t first, float *out) {
    float *band = state + first * size;
    size_t ahead = first + BAND_VALUES < size ? BAND_VALUES * size : 0;
    const float *key = input->keys + token * size;
    const float *query = input->queries + token * size;
    const float *next_key = last ? input->keys : key + size;
    sums->decay = splat(input->decays[token]);
    UNROLL
    for (size_t i = 0; i < DELTA_VECTORS; i++) {
        vfloat value = load(input->values + token * size + first + i * LANES);
        sums->change[i] = fused(sums->recalled[i], -sums->decay, value) * input->strengths[token];
        sums->recalled[i] = sums->answers[i] = splat(0);
    }
    for (size_t k = 0; k < size; k += STEP_KEYS, band += STEP_FLOATS) {
        prefetch_step(last, size, band + ahead, token);
        sweep_keys(last, size, sums, band, band + ahead, load_four(key + k), load_four(query + k),
                   load_four(next_key + k));
    }
    UNROLL
    for (size_t i = 0; i < DELTA_VECTORS; i++)
        store(out + first + i * LANES, sums->answers[i]);
}

// Not inlined, so that no arithmetic moves across the change of mode.
__attribute__((noinline)) static void sweep_state(float *state, const pt_delta_rows *input,
                                                  const pt_output *out) {
    size_t size = input->size;
    sweep sums = {0};
    for (size_t k = 0; k < size; k++) {
        UNROLL
        for (size_t i = 0; i < DELTA_VECTORS; i++)
            sums.recalled[i] = fused(load(state + band_index(size, k, i)), splat(input->keys[k]),
                                     sums.recalled[i]);
    }
    for (size_t first = 0; first < size; first += BAND_VALUES) {
        for (size_t token = 0; token < out->rows; token++) {
            float *results = out->values + token * out->stride;
            if (token + 1 < out->rows)
                sweep_band(false, size, &sums, state, input, token, first, results);
            else
                sweep_band(true, size, &sums, state, input, token, first, results);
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
