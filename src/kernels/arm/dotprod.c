// ARMv8.2's sdot, which multiplies four rows by one quad of a vector of activations.
#include "kernels/arm/shared.h"

enum { DIRECT_TOKENS = 4 };
enum { PANEL_ROWS = 6, PANEL_VECTORS = 4, PANEL_RUN = 4, ROW_INTERLEAVE = 1 };
enum { GROUP_LOADS = false }; // Cortex-A55 loads one vector at a time.

// The lane must be a literal, even where the compiler does not optimize.
#define WITH_LANE(lane, action)                                                                    \
    switch (lane) {                                                                                \
    case 0:                                                                                        \
        action(0);                                                                                 \
        break;                                                                                     \
    case 1:                                                                                        \
        action(1);                                                                                 \
        break;                                                                                     \
    case 2:                                                                                        \
        action(2);                                                                                 \
        break;                                                                                     \
    default:                                                                                       \
        action(3);                                                                                 \
    }

PT_INLINE vint dot_quads(pt_layout layout, vint sums, const vbytes *weights, const int8_t *codes,
                         size_t count) {
    (void)layout;
    UNROLL
    for (size_t quad = 0; quad < count; quad++) {
        int8x16_t inputs = vld1q_s8(codes + quad / 4 * VECTOR_BYTES);
#define DOT(lane) sums = vdotq_laneq_s32(sums, (int8x16_t)weights[quad], inputs, lane)
        WITH_LANE(quad % 4, DOT)
    }
    return sums;
}

PT_INLINE vint multiply_add(vint sums, vbytes weights, vbytes inputs, size_t quad) {
#define DOT_IN_ORDER(lane)                                                                         \
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[" #lane "]"                                        \
                     : "+w"(sums)                                                                  \
                     : "w"(weights), "w"(inputs))
    WITH_LANE(quad, DOT_IN_ORDER)
    return sums;
}

#include "kernels/arm/pipelined_tile.h"

PT_INLINE void sum_tile(size_t rows, const uint8_t *panel, const int8_t *codes,
                        const pt_row_scale *scales, size_t depth,
                        vfloat sums[PANEL_ROWS][PANEL_VECTORS]) {
    (void)scales;
    sum_lines(rows, panel, codes, depth, sums);
}

#include "kernels/arm/rotate_bytes.h"
#include "kernels/vector/direct.h"
#include "kernels/vector/panel.h"
#include "kernels/vector/unpack.h"

void pt_install_dotprod(pt_kernels *kernels) {
    kernels->multiply_direct = multiply_direct;
    kernels->unpack_panel = unpack_panel;
    install_panel(kernels);
}
