// ARMv8.2's sdot, which multiplies four rows by one quad of a vector of activations.
#include "kernels/arm/shared.h"

enum { DIRECT_TOKENS = 4, PANEL_ROWS = 4, PANEL_VECTORS = 4 };

typedef int8x16_t activations;

PT_INLINE activations load_activations(const int8_t *codes) {
    return vld1q_s8(codes);
}

PT_INLINE vint dot_step(vint sums, vbytes weights, activations codes, size_t quad) {
    switch (quad) {
    case 0:
        return vdotq_laneq_s32(sums, (int8x16_t)weights, codes, 0);
    case 1:
        return vdotq_laneq_s32(sums, (int8x16_t)weights, codes, 1);
    case 2:
        return vdotq_laneq_s32(sums, (int8x16_t)weights, codes, 2);
    default:
        return vdotq_laneq_s32(sums, (int8x16_t)weights, codes, 3);
    }
}

PT_INLINE vint dot_quads(pt_layout layout, vint sums, const vbytes *weights, const int8_t *codes,
                         size_t count) {
    (void)layout;
    UNROLL
    for (size_t quad = 0; quad < count; quad++)
        sums = dot_step(sums, weights[quad], load_activations(codes + quad / 4 * 16), quad % 4);
    return sums;
}

#include "kernels/vector/dot_tile.h"

#include "kernels/vector/direct.h"
#include "kernels/vector/panel.h"
#include "kernels/vector/unpack.h"

void pt_install_dotprod(pt_kernels *kernels) {
    kernels->multiply_direct = multiply_direct;
    kernels->unpack_panel = unpack_panel;
    install_panel(kernels);
}
