// ARMv8.6's smmla, which multiplies two tokens by two rows, eight columns deep. It gains nothing
// for one token, so the direct kernel stays the one of dotprod.
#include "kernels/arm/shared.h"

enum { PANEL_ROWS = 6, PANEL_VECTORS = 4, PANEL_RUN = 8, ROW_INTERLEAVE = 2 };
enum { GROUP_LOADS = true }; // Cortex-A510 issues both loads and products in pairs.

PT_INLINE vint multiply_add(vint sums, vbytes weights, vbytes inputs, size_t run) {
    (void)run;
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(inputs), "w"(weights));
    return sums;
}

#include "kernels/arm/pipelined_tile.h"

PT_INLINE void sum_tile(size_t rows, const uint8_t *panel, const int8_t *codes,
                        const pt_row_scale *scales, size_t depth,
                        vfloat sums[PANEL_ROWS][PANEL_VECTORS]) {
    (void)scales;
    vfloat squares[LINES][LINE_SUMS];
    sum_lines((rows + 1) / 2, panel, codes, depth, squares);
    UNROLL
    for (size_t row = 0; row < rows; row++) {
        UNROLL
        for (size_t vector = 0; vector < PANEL_VECTORS; vector++) {
            float64x2_t left = (float64x2_t)squares[row / 2][2 * vector];
            float64x2_t right = (float64x2_t)squares[row / 2][2 * vector + 1];
            sums[row][vector] =
                (vfloat)(row % 2 ? vzip2q_f64(left, right) : vzip1q_f64(left, right));
        }
    }
}

#include "kernels/arm/rotate_bytes.h"
#include "kernels/vector/panel.h"
#include "kernels/vector/unpack.h"

void pt_install_i8mm(pt_kernels *kernels) {
    kernels->unpack_panel = unpack_panel;
    install_panel(kernels);
}
