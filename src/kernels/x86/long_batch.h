// AVX2's direct kernel for many tokens, with the bits of the short one. Sixteen registers cannot
// hold both a block's codes and the sums, so a tile is unpacked once and multiplied from the cache.
#pragma once

enum { LONG_BATCH = 2 * DIRECT_TOKENS }; // Unpacking first pays from this many tokens.

typedef struct unpacked_block {
    vbytes codes[TILE_VECTORS][PT_BLOCK_QUADS];
    vfloat scales[TILE_VECTORS][2];
} unpacked_block;

// Adds quads [first, end) to the sums. The empty statement keeps the compiler from regrouping the
// products, which would spill them.
PT_INLINE void add_quads(pt_layout layout, const unpacked_block *block, const pt_block *input,
                         size_t first, size_t end, vint sums[DIRECT_TOKENS][TILE_VECTORS]) {
    size_t run = pt_min(pairs_in_16_bits(layout), end - first);
    __m256i pairs[DIRECT_TOKENS][TILE_VECTORS];
    UNROLL
    for (size_t quad = first; quad < end; quad++) {
        vbytes weights[TILE_VECTORS] = {block->codes[0][quad], block->codes[1][quad]};
        UNROLL
        for (size_t token = 0; token < DIRECT_TOKENS; token++) {
            __m256i inputs = repeat_quad(input[token * PT_GROUP_BLOCKS].codes, quad);
            UNROLL
            for (size_t i = 0; i < TILE_VECTORS; i++) {
                __m256i product = multiply_pairs(pt_layout_is_signed(layout), weights[i], inputs);
                pairs[token][i] = quad % run ? _mm256_add_epi16(pairs[token][i], product) : product;
                __asm__ volatile("" : "+x"(pairs[token][i]));
                if ((quad + 1) % run == 0)
                    sums[token][i] = add_pairs(sums[token][i], pairs[token][i]);
            }
        }
    }
}

PT_INLINE void add_unpacked_block(pt_layout layout, const unpacked_block *block,
                                  const pt_block *input, tile_sums sums) {
    size_t parts = layout.sub_scales == 2 ? 2 : 1;
    vint products[2][DIRECT_TOKENS][TILE_VECTORS] = {0};
    UNROLL
    for (size_t part = 0; part < parts; part++)
        add_quads(layout, block, input, part * PT_HALF_QUADS, (part + 1) * PT_BLOCK_QUADS / parts,
                  products[part]);
    UNROLL
    for (size_t token = 0; token < DIRECT_TOKENS; token++) {
        const pt_block *own = input + token * PT_GROUP_BLOCKS;
        vint whole = splat_int(own->negated_sum) * layout.zero;
        vint first = parts == 2 ? splat_int(own->negated_first_sum) * layout.zero : whole;
        UNROLL
        for (size_t i = 0; i < TILE_VECTORS; i++) {
            const vfloat *scales = block->scales[i];
            vfloat product = to_float(products[0][token][i] + first);
            if (parts == 2)
                product = fused(product, scales[0],
                                to_float(products[1][token][i] + (whole - first)) * scales[1]);
            sums[token][i] = fused(product, parts == 2 ? splat(own->scale) : scales[0] * own->scale,
                                   sums[token][i]);
        }
    }
}

// out.rows is a multiple of DIRECT_TOKENS.
PT_INLINE void multiply_long_tile(pt_layout layout, const uint8_t *tile, size_t blocks,
                                  const pt_block *input, pt_output out) {
    unfolded_scales room;
    const uint8_t *scales = unfold_scales(layout, tile, room);
    unpacked_block unpacked[PT_GROUP_BLOCKS];
    for (size_t block = 0; block < blocks; block++) {
        prefetch_block(layout, tile, block);
        UNROLL
        for (size_t i = 0; i < TILE_VECTORS; i++) {
            load_codes(layout, tile + pt_planes_at(layout, blocks, block) + i * VECTOR_BYTES, 0,
                       unpacked[block].codes[i]);
            UNROLL
            for (size_t half = 0; half < 2; half++)
                unpacked[block].scales[i][half] =
                    load_scales(layout, scales + pt_scales_at(layout, block), half, i * LANES);
        }
    }
    for (size_t token = 0; token < out.rows; token += DIRECT_TOKENS) {
        const pt_block *rows = input + token * PT_GROUP_BLOCKS;
        tile_sums sums = {0};
        for (size_t block = 0; block < blocks; block++)
            add_unpacked_block(layout, &unpacked[block], rows + block, sums);
        finish_tile(DIRECT_TOKENS, layout, tile, scales, blocks, rows, sums,
                    out.values + token * out.stride, out.stride, out.accumulate);
    }
}

PT_INLINE void multiply_long_group(pt_layout layout, const pt_group *group, const pt_block *input,
                                   pt_output out) {
    for (size_t tile = 0; tile < PT_CHUNK_TILES; tile++, out.values += PT_TILE_ROWS)
        multiply_long_tile(layout, group->tiles + tile * pt_tile_bytes(layout, group->blocks),
                           group->blocks, input, out);
}

// Not inlined, so that single tokens do not pay for its frame.
__attribute__((noinline)) static void multiply_long_batch(const pt_group *group,
                                                          const pt_block *input, pt_output out) {
    pt_output rest = out;
    rest.rows = out.rows % DIRECT_TOKENS;
    out.rows -= rest.rows;
    PT_WITH_LAYOUT(group->type, multiply_long_group, group, input, out)
    if (rest.rows) {
        rest.values += out.rows * out.stride;
        multiply_direct(group, input + out.rows * PT_GROUP_BLOCKS, &rest);
    }
}

static void multiply_any_batch(const pt_group *group, const pt_block *input, const pt_output *out) {
    if (out->rows < LONG_BATCH)
        multiply_direct(group, input, out);
    else
        multiply_long_batch(group, input, *out);
}
