#include "gguf/tensor_type.h"

#include "base/numbers.h"

typedef struct type_traits {
    const char *name;
    uint16_t block_values; // 0 for a type that is only named in messages.
    uint16_t block_bytes;
} type_traits;

static const type_traits traits[] = {
    [PT_TYPE_F32] = {"F32", 1, 4},
    [PT_TYPE_F16] = {"F16", 1, 2},
    [PT_TYPE_BF16] = {"BF16", 1, 2},
    [PT_TYPE_Q4_0] = {"Q4_0", 32, 18},
    [PT_TYPE_Q4_1] = {"Q4_1", 32, 20},
    [PT_TYPE_Q5_0] = {"Q5_0", 32, 22},
    [PT_TYPE_Q5_1] = {"Q5_1", 32, 24},
    [PT_TYPE_Q8_0] = {"Q8_0", 32, 34},
    [PT_TYPE_Q4_K] = {"Q4_K", 256, 144},
    [PT_TYPE_Q5_K] = {"Q5_K", 256, 176},
    [PT_TYPE_Q6_K] = {"Q6_K", 256, 210},
    [PT_TYPE_IQ4_NL] = {"IQ4_NL", 32, 18},
    [PT_TYPE_IQ4_XS] = {"IQ4_XS", 256, 136},
    [9] = {.name = "Q8_1"},
    [10] = {.name = "Q2_K"},
    [11] = {.name = "Q3_K"},
    [15] = {.name = "Q8_K"},
    [16] = {.name = "IQ2_XXS"},
    [17] = {.name = "IQ2_XS"},
    [18] = {.name = "IQ3_XXS"},
    [19] = {.name = "IQ1_S"},
    [21] = {.name = "IQ3_S"},
    [22] = {.name = "IQ2_S"},
    [24] = {.name = "I8"},
    [25] = {.name = "I16"},
    [26] = {.name = "I32"},
    [27] = {.name = "I64"},
    [28] = {.name = "F64"},
    [29] = {.name = "IQ1_M"},
    [34] = {.name = "TQ1_0"},
    [35] = {.name = "TQ2_0"},
    [39] = {.name = "MXFP4"},
};

const int8_t pt_iq4_codebook[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};

bool pt_type_is_supported(uint32_t number) {
    return number < PT_COUNT(traits) && traits[number].block_values != 0;
}

const char *pt_type_name(pt_tensor_type type) {
    return (size_t)type < PT_COUNT(traits) ? traits[type].name : NULL;
}

size_t pt_type_block_values(pt_tensor_type type) {
    return traits[type].block_values;
}

size_t pt_type_bytes(pt_tensor_type type, size_t count) {
    return count / traits[type].block_values * traits[type].block_bytes;
}

static inline uint16_t load_u16(const uint8_t *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

// The low halves of `count` bytes are the first codes, and the high halves the next ones.
static inline void split_nibbles(const uint8_t *restrict bytes, size_t count,
                                 uint8_t *restrict codes) {
    for (size_t i = 0; i < count; i++)
        codes[i] = bytes[i] & 15;
    for (size_t i = 0; i < count; i++)
        codes[count + i] = bytes[i] >> 4;
}

// Bit i of four bytes becomes bit 4 of code i, eight codes at a time: copy a byte to every lane,
// keep one bit in each, and let an addition carry it to the top of its lane.
static inline void add_fifth_bits(const uint8_t *restrict bits, uint8_t *restrict codes) {
    const uint64_t lanes = 0x0101010101010101;
    for (size_t i = 0; i < 4; i++) {
        uint64_t eight;
        memcpy(&eight, codes + 8 * i, sizeof eight);
        uint64_t kept = (bits[i] * lanes) & 0x8040201008040201;
        eight |= ((kept + 0x7f * lanes) >> 3) & (16 * lanes);
        memcpy(codes + 8 * i, &eight, sizeof eight);
    }
}

// A block of 32 is a scale, an offset or not, the fifth bits or not, and the codes.
static inline void split_small(const uint8_t *restrict block, bool has_offset, int bits,
                               pt_block_fields *restrict fields) {
    fields->scale = load_u16(block);
    fields->offset = has_offset ? load_u16(block + 2) : 0;
    fields->sub_scales[0] = fields->sub_scales[1] = fields->sub_offsets[0] = 1;
    const uint8_t *rest = block + (has_offset ? 4 : 2);
    if (bits == 8)
        memcpy(fields->codes, rest, 32);
    else
        split_nibbles(rest + (bits == 5 ? 4 : 0), 16, fields->codes);
    if (bits == 5)
        add_fifth_bits(rest, fields->codes);
}

// Q4_K and Q5_K start alike: two f16 numbers, then eight 6-bit scales and offsets in 12 bytes.
static void split_k_scales(const uint8_t *restrict block, pt_block_fields *restrict fields) {
    fields->scale = load_u16(block);
    fields->offset = load_u16(block + 2) ^ 0x8000;
    const uint8_t *packed = block + 4;
    for (size_t i = 0; i < 4; i++) {
        int8_t first = (int8_t)(packed[i] & 63);
        int8_t second = (int8_t)((packed[i + 8] & 15) | (packed[i] >> 6 << 4));
        fields->sub_scales[2 * i] = fields->sub_scales[2 * i + 1] = first;
        fields->sub_scales[2 * i + 8] = fields->sub_scales[2 * i + 9] = second;
        fields->sub_offsets[i] = (int8_t)(packed[i + 4] & 63);
        fields->sub_offsets[i + 4] = (int8_t)((packed[i + 8] >> 4) | (packed[i + 4] >> 6 << 4));
    }
}

static void split_q4_k(const uint8_t *restrict block, pt_block_fields *restrict fields) {
    split_k_scales(block, fields);
    for (size_t group = 0; group < 4; group++)
        split_nibbles(block + 16 + 32 * group, 32, fields->codes + 64 * group);
}

static void split_q5_k(const uint8_t *restrict block, pt_block_fields *restrict fields) {
    split_k_scales(block, fields);
    const uint8_t *fifth_bits = block + 16;
    for (size_t group = 0; group < 4; group++)
        split_nibbles(block + 48 + 32 * group, 32, fields->codes + 64 * group);
    for (size_t group = 0; group < 8; group++) {
        uint8_t bit = (uint8_t)(1 << group);
        for (size_t i = 0; i < 32; i++)
            fields->codes[32 * group + i] |= fifth_bits[i] & bit ? 16 : 0;
    }
}

static void split_q6_k(const uint8_t *restrict block, pt_block_fields *restrict fields) {
    fields->scale = load_u16(block + 208);
    fields->offset = 0;
    memcpy(fields->sub_scales, block + 192, 16);
    memset(fields->sub_offsets, 0, 8);
    for (size_t half = 0; half < 2; half++) {
        const uint8_t *low = block + 64 * half;
        const uint8_t *high = block + 128 + 32 * half;
        uint8_t *codes = fields->codes + 128 * half;
        for (size_t i = 0; i < 32; i++) {
            codes[i] = (low[i] & 15) | (high[i] << 4 & 48);
            codes[i + 32] = (low[i + 32] & 15) | (high[i] << 2 & 48);
            codes[i + 64] = (low[i] >> 4) | (high[i] & 48);
            codes[i + 96] = (low[i + 32] >> 4) | (high[i] >> 2 & 48);
        }
    }
}

static void split_iq4_xs(const uint8_t *restrict block, pt_block_fields *restrict fields) {
    fields->scale = load_u16(block);
    fields->offset = 0;
    memset(fields->sub_offsets, 0, 8);
    unsigned high_bits = load_u16(block + 2);
    for (size_t group = 0; group < 8; group++) {
        int low = block[4 + group / 2] >> (group % 2 * 4) & 15;
        int high = (int)(high_bits >> (2 * group) & 3);
        int8_t scale = (int8_t)((low | high << 4) - 32);
        fields->sub_scales[2 * group] = fields->sub_scales[2 * group + 1] = scale;
        split_nibbles(block + 8 + 16 * group, 16, fields->codes + 32 * group);
    }
}

void pt_type_split_block(pt_tensor_type type, const uint8_t *restrict block,
                         pt_block_fields *restrict fields) {
    switch (type) {
    case PT_TYPE_Q4_0:
    case PT_TYPE_IQ4_NL:
        split_small(block, false, 4, fields);
        break;
    case PT_TYPE_Q4_1:
        split_small(block, true, 4, fields);
        break;
    case PT_TYPE_Q5_0:
        split_small(block, false, 5, fields);
        break;
    case PT_TYPE_Q5_1:
        split_small(block, true, 5, fields);
        break;
    case PT_TYPE_Q8_0:
        split_small(block, false, 8, fields);
        break;
    case PT_TYPE_Q4_K:
        split_q4_k(block, fields);
        break;
    case PT_TYPE_Q5_K:
        split_q5_k(block, fields);
        break;
    case PT_TYPE_Q6_K:
        split_q6_k(block, fields);
        break;
    case PT_TYPE_IQ4_XS:
        split_iq4_xs(block, fields);
        break;
    case PT_TYPE_F32:
    case PT_TYPE_F16:
    case PT_TYPE_BF16:
        break;
    }
}

static void find_levels(pt_tensor_type type, const uint8_t *restrict codes, size_t count,
                        int8_t *restrict levels) {
    if (type == PT_TYPE_IQ4_NL || type == PT_TYPE_IQ4_XS) {
        for (size_t i = 0; i < count; i++)
            levels[i] = pt_iq4_codebook[codes[i]];
        return;
    }
    int zero = type == PT_TYPE_Q4_0 ? 8 : type == PT_TYPE_Q5_0 ? 16 : type == PT_TYPE_Q6_K ? 32 : 0;
    for (size_t i = 0; i < count; i++)
        levels[i] = (int8_t)(codes[i] - zero);
}

static void block_to_floats(pt_tensor_type type, const uint8_t *block, float *restrict values) {
    pt_block_fields fields;
    int8_t levels[256];
    size_t count = pt_type_block_values(type);
    pt_type_split_block(type, block, &fields);
    find_levels(type, fields.codes, count, levels);
    for (size_t group = 0; group < count / 16; group++) {
        float scale = pt_float_from_f16(fields.scale) * (float)fields.sub_scales[group];
        int8_t sub_offset = fields.sub_offsets[group / 2];
        float offset = pt_float_from_f16(fields.offset) * (float)sub_offset;
        for (size_t i = 0; i < 16; i++)
            values[16 * group + i] = scale * (float)levels[16 * group + i] + offset;
    }
}

void pt_type_to_floats(pt_tensor_type type, const uint8_t *data, size_t count, float *values) {
    if (type == PT_TYPE_F32) {
        memcpy(values, data, count * sizeof *values);
    } else if (type == PT_TYPE_F16) {
        for (size_t i = 0; i < count; i++)
            values[i] = pt_float_from_f16(load_u16(data + 2 * i));
    } else if (type == PT_TYPE_BF16) {
        for (size_t i = 0; i < count; i++)
            values[i] = pt_float_from_bf16(load_u16(data + 2 * i));
    } else {
        for (size_t i = 0; i < count; i += traits[type].block_values) {
            block_to_floats(type, data, values + i);
            data += traits[type].block_bytes;
        }
    }
}
