// ARMv8.0. With no int8 dot product, narrow codes summed in 16 bits beat a panel of full bytes, so
// prefill uses the direct kernel too.
#include "kernels/arm/shared.h"

enum { DIRECT_TOKENS = 2, PANEL_ROWS = 4, PANEL_VECTORS = 2, FLOAT_SUMS = 24 };
enum { GATE_VECTORS = 16, DELTA_VECTORS = 4 };

typedef const int8_t *activations;

PT_INLINE activations load_activations(const int8_t *codes) {
    return codes;
}

PT_INLINE int8x16_t repeat_quad(activations codes, size_t quad) {
    int8x16_t inputs = (int8x16_t)splat_int(load_quad(codes + 4 * quad));
    // If the compiler sees that the halves are equal, it trades each smlal2 for two instructions.
    __asm__("" : "+w"(inputs));
    return inputs;
}

PT_INLINE vint dot_quads(pt_layout layout, vint sums, const vbytes *weights, activations codes,
                         size_t count) {
    // How many products fit in 16 bits.
    size_t run = pt_layout_is_signed(layout) ? 2 : 256U >> layout.bits;
    int16x8_t low = vdupq_n_s16(0);
    int16x8_t high = vdupq_n_s16(0);
    vint low_pairs = {0};
    vint high_pairs = {0};
    UNROLL
    for (size_t quad = 0; quad < count; quad++) {
        int8x16_t inputs = repeat_quad(codes, quad);
        low = vmlal_s8(low, vget_low_s8((int8x16_t)weights[quad]), vget_low_s8(inputs));
        high = vmlal_high_s8(high, (int8x16_t)weights[quad], inputs);
        if ((quad + 1) % run == 0 || quad + 1 == count) {
            low_pairs = vpadalq_s16(low_pairs, low);
            high_pairs = vpadalq_s16(high_pairs, high);
            low = high = vdupq_n_s16(0);
        }
    }
    return sums + vpaddq_s32(low_pairs, high_pairs);
}

PT_INLINE vint dot_step(vint sums, vbytes weights, activations codes, size_t quad) {
    int8x16_t inputs = repeat_quad(codes, quad);
    int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)weights), vget_low_s8(inputs));
    return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8((int8x16_t)weights, inputs)));
}

// A multiplication takes any lane as its factor, so one load serves four.
typedef vfloat four_floats;

PT_INLINE four_floats load_four(const float *values) {
    return load(values);
}

// Arm cores compute with subnormals in hardware, so there is no mode to change.
PT_INLINE unsigned flush_subnormals(void) {
    return 0;
}

PT_INLINE void restore_subnormals(unsigned mode) {
    (void)mode;
}

#include "kernels/vector/dot_tile.h"

#include "kernels/vector/direct.h"
#include "kernels/vector/floats.h"
#include "kernels/vector/panel.h"
#include "kernels/vector/recurrent.h"
#include "kernels/vector/rows.h"

void pt_install_neon(pt_kernels *kernels) {
    kernels->multiply_direct = multiply_direct;
    kernels->unpack_panel = NULL;
    kernels->multiply_floats = multiply_floats;
    install_panel(kernels);
    install_recurrent(kernels);
    install_rows(kernels);
}
