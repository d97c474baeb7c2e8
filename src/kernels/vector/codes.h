// Reads a block's codes out of its planes, as tile.c defines them.
//
// Needs: load_table(bytes), look_up(table, indexes), shift_in(high, low, count), load_f16(data),
// load_int8(data).
#pragma once

// Six bits from the top two of each.
PT_INLINE vbytes join_spare_bits(const vbytes planes[3]) {
    return shift_in(shift_in(planes[0], planes[1], 2), planes[2], 4) >> 2;
}

// `planes` points at the first of this vector's rows. Signed levels come with `bias` added.
PT_INLINE void load_codes(pt_layout layout, const uint8_t *planes, uint8_t bias,
                          vbytes codes[PT_BLOCK_QUADS]) {
    vbytes plane[PT_BLOCK_QUADS];
    UNROLL
    for (size_t i = 0; i < PT_BLOCK_QUADS; i++) {
        if (i < layout.bits) {
            plane[i] = load_bytes(planes + i * PT_PLANE_BYTES);
            codes[i] = plane[i] & (uint8_t)((1U << layout.bits) - 1);
        }
    }
    if (layout.bits == 4) {
        UNROLL
        for (size_t i = 0; i < 4; i++)
            codes[4 + i] = plane[i] >> 4;
    } else if (layout.bits == 5) {
        codes[5] = shift_in(plane[0], plane[3], 3) >> 3;
        codes[6] = shift_in(plane[1], plane[4], 3) >> 3;
        codes[7] = shift_in(shift_in(plane[4] << 2, plane[3] << 2, 1), plane[2], 2) >> 3;
    } else if (layout.bits == 6) {
        codes[6] = join_spare_bits(plane);
        codes[7] = join_spare_bits(plane + 3);
    }
    UNROLL
    for (size_t i = 0; i < PT_BLOCK_QUADS; i++) {
        if (layout.codebook)
            codes[i] = look_up(load_table(pt_iq4_codebook) ^ bias, codes[i]);
        else if (layout.bits == 8)
            codes[i] ^= bias;
    }
}

typedef uint8_t unfolded_scales[PT_MAX_SCALE_BYTES] __attribute__((aligned(PT_CACHE_LINE)));

// Where pt_scales_at counts from: the tile itself, or `room` if they had to be unfolded.
PT_INLINE const uint8_t *unfold_scales(pt_layout layout, const uint8_t *tile,
                                       unfolded_scales room) {
    if (!pt_layout_is_folded(layout))
        return tile;
    UNROLL
    for (size_t vector = 0; vector < TILE_VECTORS; vector++) {
        size_t at = pt_scales_at(layout, 0) + vector * VECTOR_BYTES;
        vbytes planes[3];
        UNROLL
        for (size_t i = 0; i < 3; i++, at += PT_PLANE_BYTES) {
            planes[i] = load_bytes(tile + at);
            store_bytes(room + at, planes[i] & 63);
        }
        store_bytes(room + at, join_spare_bits(planes));
    }
    return room;
}

// The f16 scales (0) or offsets (1) of this vector's rows.
PT_INLINE vfloat load_factors(const uint8_t *factors, size_t which, size_t row) {
    return load_f16(factors + (which * PT_TILE_ROWS + row) * sizeof(uint16_t));
}

// A block's own scales for one of its halves: whole ones, or sub-scales.
PT_INLINE vfloat load_scales(pt_layout layout, const uint8_t *scales, size_t half, size_t row) {
    if (!layout.sub_scales)
        return load_factors(scales, 0, row);
    return to_float(load_int8(scales + half % layout.sub_scales * PT_TILE_ROWS + row));
}

PT_INLINE vfloat load_offsets(pt_layout layout, const uint8_t *scales, size_t row) {
    if (!layout.sub_scales)
        return load_factors(scales, 1, row);
    return to_float(load_int8(scales + (size_t)layout.sub_scales * PT_TILE_ROWS + row));
}
