// ARMv8.6's smmla, which multiplies two tokens by two rows, eight columns deep. It gains nothing
// for one token, so the direct kernel stays the one of dotprod.
#include "kernels/arm/shared.h"

enum { PANEL_ROWS = 6, PANEL_VECTORS = 4, PANEL_RUN = 8, ROW_INTERLEAVE = 2 };

PT_INLINE void store_quads(uint8_t *target, vbytes first, vbytes second) {
    store_bytes(target, (vbytes)vzip1q_u32((vbits)first, (vbits)second));
    store_bytes(target + VECTOR_BYTES, (vbytes)vzip2q_u32((vbits)first, (vbits)second));
}

PT_INLINE void sum_tile(size_t rows, const uint8_t *panel, const int8_t *codes,
                        const pt_row_scale *scales, size_t depth,
                        vint sums[PANEL_ROWS][PANEL_VECTORS]) {
    (void)scales;
    size_t pairs = (rows + 1) / 2;
    vint squares[PANEL_ROWS / 2][2 * PANEL_VECTORS] = {0};
    const int8_t *end = codes + 2 * depth;
    do {
        int8x16_t inputs[PANEL_ROWS / 2];
        UNROLL
        for (size_t pair = 0; pair < pairs; pair++)
            inputs[pair] = vld1q_s8(codes + pair * 2 * depth);
        UNROLL
        for (size_t i = 0; i < (size_t)2 * PANEL_VECTORS; i++) {
            int8x16_t weights = (int8x16_t)load_bytes(panel + i * VECTOR_BYTES);
            UNROLL
            for (size_t pair = 0; pair < pairs; pair++)
                squares[pair][i] = vmmlaq_s32(squares[pair][i], inputs[pair], weights);
        }
        panel += (size_t)PANEL_RUN * PT_CHUNK_ROWS;
        codes += VECTOR_BYTES;
    } while (codes < end);
    UNROLL
    for (size_t row = 0; row < rows; row++) {
        UNROLL
        for (size_t vector = 0; vector < PANEL_VECTORS; vector++) {
            int64x2_t left = (int64x2_t)squares[row / 2][2 * vector];
            int64x2_t right = (int64x2_t)squares[row / 2][2 * vector + 1];
            sums[row][vector] = (vint)(row % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
        }
    }
}

#include "kernels/vector/panel.h"
#include "kernels/vector/unpack.h"

void pt_install_i8mm(pt_kernels *kernels) {
    kernels->unpack_panel = unpack_panel;
    install_panel(kernels);
}
