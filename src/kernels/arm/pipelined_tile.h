// The inner loop of the panel kernel, in the order that an in-order core needs: each load comes
// well before its use. Volatile loads and instructions keep the compiler from regrouping them, and
// cost an out-of-order core nothing.
//
// A step takes one vector of activations for each "line" (a token, or a pair of them) and
// STEP_WEIGHTS vectors of the panel, which add to LINE_SUMS sums in turn.
//
// Needs: PANEL_RUN, ROW_INTERLEAVE, GROUP_LOADS, and multiply_add(sums, weights, inputs, index).
#pragma once

enum {
    LINES = PANEL_ROWS / ROW_INTERLEAVE,
    LINE_SUMS = PANEL_VECTORS * ROW_INTERLEAVE,
    STEP_DEPTH = VECTOR_BYTES / ROW_INTERLEAVE,
    STEP_WEIGHTS = STEP_DEPTH / PANEL_RUN * LINE_SUMS,
    WEIGHTS_AT_ONCE = GROUP_LOADS ? 2 : 1,
};

PT_INLINE vbytes load_in_order(const void *data) {
    typedef uint8_t unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    return *(const volatile unaligned *)data;
}

PT_INLINE vbytes load_weights(const uint8_t *panel, size_t index) {
    return load_in_order(panel + index / LINE_SUMS * PANEL_RUN * PT_CHUNK_ROWS +
                         index % LINE_SUMS * VECTOR_BYTES);
}

typedef struct pipeline {
    vint sums[LINES][LINE_SUMS];
    vbytes inputs[LINES];
    vbytes weights[STEP_WEIGHTS];
} pipeline;

PT_INLINE void run_step(size_t lines, pipeline *state, const uint8_t *panel,
                        const int8_t *next_codes, size_t line_bytes, bool is_last) {
    UNROLL
    for (size_t first = 0; first < STEP_WEIGHTS; first += WEIGHTS_AT_ONCE) {
        size_t next = first + WEIGHTS_AT_ONCE;
        UNROLL
        for (size_t i = next; i < next + WEIGHTS_AT_ONCE; i++)
            if (!is_last || next < STEP_WEIGHTS)
                state->weights[i % STEP_WEIGHTS] = load_weights(panel, i);
        UNROLL
        for (size_t line = 0; line < lines; line++) {
            UNROLL
            for (size_t i = first; i < next; i++) {
                vint *sums = &state->sums[line][i % LINE_SUMS];
                *sums = multiply_add(*sums, state->weights[i], state->inputs[line], i / LINE_SUMS);
            }
            if (!is_last && next == STEP_WEIGHTS && !GROUP_LOADS)
                state->inputs[line] = load_in_order(next_codes + line * line_bytes);
        }
    }
    UNROLL
    for (size_t line = 0; line < lines && !is_last && GROUP_LOADS; line++)
        state->inputs[line] = load_in_order(next_codes + line * line_bytes);
}

// Integers added to the bits of this float stay exact up to 2^22, which a panel cannot reach. So
// sums start as it and end with a subtraction, at a quarter of the cost of a conversion. Loading it
// for each sum also spares the vector pipes a move.
#define SUM_ORIGIN 0x1.8p23F

PT_INLINE void sum_lines(size_t lines, const uint8_t *panel, const int8_t *codes, size_t depth,
                         vfloat sums[LINES][LINE_SUMS]) {
    static const vfloat origin = {SUM_ORIGIN, SUM_ORIGIN, SUM_ORIGIN, SUM_ORIGIN};
    size_t line_bytes = depth * ROW_INTERLEAVE;
    pipeline state;
    UNROLL
    for (size_t line = 0; line < lines; line++) {
        state.inputs[line] = load_in_order(codes + line * line_bytes);
        UNROLL
        for (size_t i = 0; i < LINE_SUMS; i++)
            state.sums[line][i] = (vint)load_in_order(&origin);
    }
    UNROLL
    for (size_t i = 0; i < WEIGHTS_AT_ONCE; i++)
        state.weights[i] = load_weights(panel, i);
    const int8_t *last = codes + line_bytes - VECTOR_BYTES;
    do {
        codes += VECTOR_BYTES;
        __asm__("" : "+r"(codes)); // One pointer for all lines, not one each to advance.
        run_step(lines, &state, panel, codes, line_bytes, false);
        panel += (size_t)STEP_DEPTH * PT_CHUNK_ROWS;
    } while (codes < last);
    run_step(lines, &state, panel, codes, line_bytes, true);
    UNROLL
    for (size_t i = 0; i < lines * LINE_SUMS; i++)
        sums[i / LINE_SUMS][i % LINE_SUMS] =
            (vfloat)state.sums[i / LINE_SUMS][i % LINE_SUMS] - SUM_ORIGIN;
}
