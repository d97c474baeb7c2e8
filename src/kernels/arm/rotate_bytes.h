// rotate_block for Arm. Two stages of unsigned codes fit in bytes, and the other two come with the
// widening and the narrowing, which takes a third fewer instructions than words throughout.
#pragma once

PT_INLINE vwords low_words_twice(vint values) {
    return vtrn1q_u16((vwords)values, (vwords)values);
}

PT_INLINE vwords multiply_high(vwords a, vwords b) {
    return (vwords)vqrdmulhq_s16((int16x8_t)a, (int16x8_t)b);
}

PT_INLINE vbytes high_bytes(vwords even, vwords odd) {
    return vtrn2q_u8((vbytes)even, (vbytes)odd);
}

#include "kernels/vector/rotate_words.h"

PT_INLINE void byte_butterfly(vbytes *a, vbytes *b) {
    vbytes other = *b;
    *b = *a - other;
    *a += other;
}

// Words hold four columns of rows 0 and 1 (side 0), or of rows 2 and 3.
PT_INLINE vwords spread_over_columns(vint values, size_t side) {
    vbytes first_rows = {0, 1, 0, 1, 0, 1, 0, 1, 4, 5, 4, 5, 4, 5, 4, 5};
    return (vwords)look_up((vbytes)values, first_rows + (uint8_t)(8 * side));
}

PT_INLINE void rotate_half(pt_layout layout, vbytes codes[4], vint multiplier, vint offset,
                           vwords words[4][2]) {
    byte_butterfly(&codes[0], &codes[1]);
    byte_butterfly(&codes[2], &codes[3]);
    byte_butterfly(&codes[0], &codes[2]);
    byte_butterfly(&codes[1], &codes[3]);
    codes[0] -= (uint8_t)(4 * layout.zero);
    UNROLL
    for (size_t quad = 0; quad < 4; quad += 2) {
        int8x16_t even = (int8x16_t)vtrn1q_u8(codes[quad], codes[quad + 1]);
        int8x16_t odd = (int8x16_t)vtrn2q_u8(codes[quad], codes[quad + 1]);
        words[quad][0] = (vwords)vaddl_s8(vget_low_s8(even), vget_low_s8(odd));
        words[quad][1] = (vwords)vaddl_high_s8(even, odd);
        words[quad + 1][0] = (vwords)vsubl_s8(vget_low_s8(even), vget_low_s8(odd));
        words[quad + 1][1] = (vwords)vsubl_high_s8(even, odd);
    }
    UNROLL
    for (size_t side = 0; side < 2; side++) {
        UNROLL
        for (size_t quad = 0; quad < 4; quad++)
            words[quad][side] *= spread_over_columns(multiplier, side);
        if (layout.offset)
            words[0][side] += (vwords)((vbits)spread_over_columns(offset, side) & 0xffff);
    }
}

PT_INLINE void rotate_block(pt_layout layout, const uint8_t *planes, multipliers given,
                            vbytes quads[PT_BLOCK_QUADS]) {
    if (pt_layout_is_signed(layout)) {
        rotate_in_words(layout, planes, given, quads);
        return;
    }
    vbytes codes[PT_BLOCK_QUADS];
    load_codes(layout, planes, 0, codes);
    vwords first[4][2];
    vwords second[4][2];
    rotate_half(layout, codes, given.halves[0], given.offset, first);
    rotate_half(layout, codes + 4, given.halves[1], given.offset, second);
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        quads[i] =
            vraddhn_high_u16(vraddhn_u16(first[i][0], second[i][0]), first[i][1], second[i][1]);
        quads[i + 4] =
            vrsubhn_high_u16(vrsubhn_u16(first[i][0], second[i][0]), first[i][1], second[i][1]);
    }
}
