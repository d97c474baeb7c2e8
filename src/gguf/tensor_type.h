// The tensor types that palmtune reads, and their meaning as numbers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The values are GGUF's.
typedef enum pt_tensor_type {
    PT_TYPE_F32 = 0,
    PT_TYPE_F16 = 1,
    PT_TYPE_Q4_0 = 2,
    PT_TYPE_Q4_1 = 3,
    PT_TYPE_Q5_0 = 6,
    PT_TYPE_Q5_1 = 7,
    PT_TYPE_Q8_0 = 8,
    PT_TYPE_Q4_K = 12,
    PT_TYPE_Q5_K = 13,
    PT_TYPE_Q6_K = 14,
    PT_TYPE_IQ4_NL = 20,
    PT_TYPE_IQ4_XS = 23,
    PT_TYPE_BF16 = 30,
} pt_tensor_type;

// Whether a type number from a file is one of the above.
bool pt_type_is_supported(uint32_t number);

// Also names the GGUF types that are not supported; NULL for a number that has no name.
const char *pt_type_name(pt_tensor_type type);

size_t pt_type_block_values(pt_tensor_type type);

// The bytes of `count` values, a multiple of the type's block.
size_t pt_type_bytes(pt_tensor_type type, size_t count);

// The values that IQ4_NL and IQ4_XS codes stand for.
extern const int8_t pt_iq4_codebook[16];

// One block of any quantized type with its bit fields pulled apart: the one place that knows
// where GGUF keeps them. Value i is
//
//     scale * sub_scales[i / 16] * level(codes[i]) + offset * sub_offsets[i / 32]
//
// where level is code - 8 (Q4_0), code - 16 (Q5_0), code - 32 (Q6_K), (int8_t)code (Q8_0), the
// codebook's entry (IQ4), or the code itself (the types with an offset). Types with blocks of 32
// fill only the first entries, with sub-scales and sub-offsets of 1.
typedef struct pt_block_fields {
    uint16_t scale;  // f16
    uint16_t offset; // f16; 0 for types without one, and the file's dmin negated for Q4_K and Q5_K.
    int8_t sub_scales[16];
    int8_t sub_offsets[8];
    uint8_t codes[256];
} pt_block_fields;

void pt_type_split_block(pt_tensor_type type, const uint8_t *block, pt_block_fields *fields);

// `data` needs no alignment; `count` is a multiple of the type's block.
void pt_type_to_floats(pt_tensor_type type, const uint8_t *data, size_t count, float *values);
