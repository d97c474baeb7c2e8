// The inner loop of the panel kernel, for instructions that sum four products into a lane.
//
// Needs: PANEL_ROWS, PANEL_VECTORS, SIGNED_BIAS, the type `activations` with
// load_activations(codes) for 16 of them, and dot_step(sums, weights, activations, quad).
#pragma once

enum { PANEL_RUN = 4, ROW_INTERLEAVE = 1 };

PT_INLINE void sum_tile(size_t rows, const uint8_t *panel, const int8_t *codes,
                        const pt_row_scale *scales, size_t depth,
                        vfloat results[PANEL_ROWS][PANEL_VECTORS]) {
    vint sums[PANEL_ROWS][PANEL_VECTORS];
    UNROLL
    for (size_t row = 0; row < rows; row++) {
        vint start = splat_int(SIGNED_BIAS ? scales[row].negated_sum * SIGNED_BIAS : 0);
        UNROLL
        for (size_t vector = 0; vector < PANEL_VECTORS; vector++)
            sums[row][vector] = start;
    }
    const int8_t *end = codes + depth;
    do {
        activations inputs[PANEL_ROWS];
        UNROLL
        for (size_t row = 0; row < rows; row++)
            inputs[row] = load_activations(codes + row * depth);
        UNROLL
        for (size_t quad = 0; quad < 4; quad++) {
            vbytes weights[PANEL_VECTORS];
            UNROLL
            for (size_t vector = 0; vector < PANEL_VECTORS; vector++)
                weights[vector] = load_bytes(panel + vector * VECTOR_BYTES);
            UNROLL
            for (size_t row = 0; row < rows; row++) {
                UNROLL
                for (size_t vector = 0; vector < PANEL_VECTORS; vector++)
                    sums[row][vector] =
                        dot_step(sums[row][vector], weights[vector], inputs[row], quad);
            }
            panel += (size_t)PANEL_RUN * PT_CHUNK_ROWS;
        }
        codes += 16;
    } while (codes < end);
    UNROLL
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++)
        results[i / PANEL_VECTORS][i % PANEL_VECTORS] =
            to_float(sums[i / PANEL_VECTORS][i % PANEL_VECTORS]);
}
