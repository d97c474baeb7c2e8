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

PT_INLINE vfloat join_halves(vfloat left, vfloat right, bool high) {
    if (high)
        return (vfloat)vzip2q_f64((float64x2_t)left, (float64x2_t)right);
    vfloat joined;
    // From the intrinsic, the compiler would make a copy and an insert.
    __asm__("zip1 %0.2d, %1.2d, %2.2d" : "=w"(joined) : "w"(left), "w"(right));
    return joined;
}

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
            const vfloat *pair = &squares[row / 2][2 * vector];
            sums[row][vector] = join_halves(pair[0], pair[1], row % 2);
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
