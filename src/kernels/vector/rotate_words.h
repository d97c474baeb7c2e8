// Scales and rotates a block of weights in 16-bit lanes that count 256ths of a step. The sums may
// wrap on the way: the packer chose the step so that the results fit, and their high bytes are the
// codes.
//
// Needs: SIGNED_BIAS, low_words_twice(values), multiply_high(a, b), high_bytes(even, odd), and what
// codes.h needs.
#pragma once

#include "kernels/vector/codes.h"

// What the levels in each half of a block are multiplied by, and 8 times the block's offset. Signed
// levels are too wide for a whole multiplier to be accurate, so theirs has 7 more bits.
typedef struct multipliers {
    vint halves[2];
    vint offset;
} multipliers;

// Word 2 * quad + column % 2 holds columns 0 or 1, then 2 or 3, of the quad for each row.
enum { BLOCK_WORDS = 2 * PT_BLOCK_QUADS };

// Unsigned codes come as they are, and signed levels in the high byte.
PT_INLINE void load_words(pt_layout layout, const uint8_t *planes, vwords words[BLOCK_WORDS]) {
    if (layout.bits == 4 && !layout.codebook) {
        // Quicker than by way of bytes.
        UNROLL
        for (size_t i = 0; i < 4; i++) {
            vwords plane = (vwords)load_bytes(planes + i * PT_PLANE_BYTES);
            words[2 * i] = plane & 15;
            words[2 * i + 1] = plane >> 8 & 15;
            words[2 * i + 8] = plane >> 4 & 15;
            words[2 * i + 9] = plane >> 12;
        }
        return;
    }
    vbytes codes[PT_BLOCK_QUADS];
    load_codes(layout, planes, 0, codes);
    UNROLL
    for (size_t i = 0; i < PT_BLOCK_QUADS; i++) {
        vwords pairs = (vwords)codes[i];
        words[2 * i] = pt_layout_is_signed(layout) ? pairs << 8 : pairs & 0xff;
        words[2 * i + 1] = pt_layout_is_signed(layout) ? pairs & 0xff00 : pairs >> 8;
    }
}

PT_INLINE void butterflies(vwords words[BLOCK_WORDS], size_t stride) {
    UNROLL
    for (size_t i = 0; i < BLOCK_WORDS; i++) {
        if (!(i & stride)) {
            vwords other = words[i + stride];
            words[i + stride] = words[i] - other;
            words[i] += other;
        }
    }
}

PT_INLINE void rotate_in_words(pt_layout layout, const uint8_t *planes, multipliers given,
                               vbytes quads[PT_BLOCK_QUADS]) {
    vwords halves[2] = {low_words_twice(given.halves[0]), low_words_twice(given.halves[1])};
    vwords words[BLOCK_WORDS];
    load_words(layout, planes, words);
    UNROLL
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        words[i] = pt_layout_is_signed(layout) ? multiply_high(words[i], halves[i / 8])
                                               : words[i] * halves[i / 8];

    // The first word reaches every result with a plus sign, so it rounds and biases them all.
    words[0] += (uint16_t)(128 + 256 * SIGNED_BIAS);
    UNROLL
    for (size_t stride = 1; stride < BLOCK_WORDS; stride *= 2)
        butterflies(words, stride);

    // What is constant over each half of the block reaches only two results.
    words[0] -= (halves[0] + halves[1]) * (uint16_t)(8 * layout.zero);
    words[8] -= (halves[0] - halves[1]) * (uint16_t)(8 * layout.zero);
    if (layout.offset)
        words[0] += low_words_twice(given.offset) * 2;

    UNROLL
    for (size_t quad = 0; quad < PT_BLOCK_QUADS; quad++) {
        size_t first = quad / 2 * 4 + quad % 2;
        quads[quad] = high_bytes(words[first], words[first + 2]);
    }
}
