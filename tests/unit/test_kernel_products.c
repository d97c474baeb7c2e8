// Packing and matrix products: every tensor type on every tier, against the portable kernels and
// against plain arithmetic on the file's own weights.
#include <math.h>

#include "kernels/pack.h"
#include "support/check.h"
#include "support/guarded.h"
#include "support/kernel_check.h"

static const pt_tensor_type types[] = {
    PT_TYPE_F32,  PT_TYPE_F16,    PT_TYPE_BF16,   PT_TYPE_Q4_0, PT_TYPE_Q4_1,
    PT_TYPE_Q5_0, PT_TYPE_Q5_1,   PT_TYPE_Q8_0,   PT_TYPE_Q4_K, PT_TYPE_Q5_K,
    PT_TYPE_Q6_K, PT_TYPE_IQ4_NL, PT_TYPE_IQ4_XS,
};

typedef struct sample {
    pt_matrix matrix;
    float *weights; // [row][column]
} sample;

static void fill_floats(pt_tensor_type type, uint8_t *data, const float *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint16_t half = pt_f16_from_float(values[i]);
        const uint8_t *bytes = (const uint8_t *)&values[i];
        size_t size = pt_type_bytes(type, 1);
        memcpy(data + i * size, type == PT_TYPE_F16 ? (const void *)&half : bytes + 4 - size, size);
    }
}

// Any bits are valid codes and sub-scales, so only the f16 factors need care.
static void fill_blocks(pt_tensor_type type, uint8_t *data, size_t count, pattern kind,
                        pt_random *random) {
    size_t block_bytes = pt_type_bytes(type, pt_type_block_values(type));
    static const uint8_t extremes[] = {0xff, 0x00, 0x80, 0x7f};
    for (size_t at = 0; at < pt_type_bytes(type, count); at += block_bytes) {
        uint8_t flat = extremes[at / block_bytes / 16 % PT_COUNT(extremes)];
        for (size_t i = 0; i < block_bytes; i++)
            data[at + i] = kind == PATTERN_FLAT ? flat : (uint8_t)pt_random_next(random);
        uint8_t *factors = data + at + (type == PT_TYPE_Q6_K ? block_bytes - 2 : 0);
        for (size_t i = 0; i <= pt_layout_of(type).offset; i++) {
            float value = (float)(pt_random_unit(random) - 0.5) / 64;
            if (kind == PATTERN_OUTLIERS && pt_random_next(random) % 8 == 0)
                value *= 1000;
            uint16_t half = pt_f16_from_float(kind == PATTERN_ZERO ? 0 : value);
            memcpy(factors + i * sizeof half, &half, sizeof half);
        }
    }
}

static sample make_sample(pt_tensor_type type, size_t rows, size_t columns, pattern kind,
                          pt_random *random) {
    size_t count = rows * columns;
    uint8_t *source = guarded(pt_type_bytes(type, count));
    bool quantized = pt_layout_of(type).bits;
    if (quantized)
        fill_blocks(type, source, count, kind, random);
    else
        fill_floats(type, source, floats_in(kind, count, random), count);
    sample result = {{type, rows, columns, NULL, NULL}, guarded(count * sizeof(float))};
    pt_type_to_floats(type, source, count, result.weights);

    pt_matrix *matrix = &result.matrix;
    size_t chunks = pt_matrix_chunks(matrix);
    size_t chunk_scales = pt_groups_in(matrix->columns) * PT_CHUNK_ROWS;
    uint8_t *packed = guarded(chunks * pt_chunk_bytes(matrix));
    float *scales = guarded(chunks * chunk_scales * sizeof *scales);
    for (size_t chunk = 0; chunk < chunks; chunk++)
        assert_true(pt_pack_chunk(matrix, source, chunk, packed + chunk * pt_chunk_bytes(matrix),
                                  scales + chunk * chunk_scales));
    matrix->chunks = packed;
    matrix->panel_scales = scales;
    return result;
}

static size_t padded_rows(const pt_matrix *matrix) {
    return pt_matrix_chunks(matrix) * PT_CHUNK_ROWS;
}

// Gives [token][padded rows], added to `start` unless that is NULL.
static float *multiply(const pt_kernels *kernels, const pt_matrix *matrix, const float *values,
                       size_t tokens, const float *start) {
    size_t groups = pt_groups_in(matrix->columns);
    pt_input input = {
        .paths = pt_matrix_path(kernels, matrix, tokens),
        .tokens = tokens,
        .columns = matrix->columns,
        .values = values,
        .stride = matrix->columns,
        .blocks = guarded(groups * tokens * PT_GROUP_BLOCKS * sizeof(pt_block)),
        .codes = guarded(groups * pt_round_up(tokens, 2) * PT_GROUP_COLUMNS),
        .scales = guarded(groups * tokens * sizeof(pt_row_scale)),
    };
    for (size_t token = 0; token < tokens; token++)
        pt_input_prepare(kernels, &input, token);
    size_t stride = padded_rows(matrix);
    float *out = guarded(tokens * stride * sizeof *out);
    if (start)
        memcpy(out, start, tokens * stride * sizeof *out);
    for (size_t chunk = 0; chunk < pt_matrix_chunks(matrix); chunk++)
        pt_matrix_multiply(kernels, matrix, chunk, &input,
                           (pt_output){out + chunk * PT_CHUNK_ROWS, stride, tokens, start != NULL});
    return out;
}

static float length(const float *values, size_t count) {
    float squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    return sqrtf(squares);
}

// Errors are measured against the most that a product can be: the two lengths multiplied.
static void check_case(const pt_kernels *kernels, const pt_kernels *portable, const sample *given,
                       size_t tokens, pattern kind, pt_random *random) {
    pt_matrix matrix = given->matrix;
    if (!kernels->unpack_panel)
        matrix.panel_scales = NULL; // Keeps the portable kernels on the same path.
    size_t columns = matrix.columns;
    size_t stride = padded_rows(&matrix);
    const float *values = floats_in(kind, tokens * columns, random);
    const float *start = tokens % 2 ? floats_in(PATTERN_RANDOM, tokens * stride, random) : NULL;
    const float *found = multiply(kernels, &matrix, values, tokens, start);
    const float *reference = multiply(portable, &matrix, values, tokens, start);
    pt_product_path path = pt_matrix_path(kernels, &matrix, tokens);
    for (size_t token = 0; token < tokens; token++) {
        const float *input = values + token * columns;
        float input_length = length(input, columns);
        for (size_t row = 0; row < matrix.rows; row++) {
            const float *weights = given->weights + row * columns;
            size_t at = token * stride + row;
            float exact = start ? start[at] : 0;
            for (size_t column = 0; column < columns; column++)
                exact += weights[column] * input[column];
            float most = length(weights, columns) * input_length;
            // A weight halfway between two steps of a panel may round either way.
            float agreement = path == PT_PATH_PANEL ? 4e-3F : 1e-5F;
            assert_near(found + at, reference + at, 1, agreement * most + 1e-5F);
            assert_near(found + at, &exact, 1,
                        (path == PT_PATH_FLOATS ? 1e-5F : 1e-2F) * most + 1e-5F);
        }
    }
}

static size_t columns_for(pt_tensor_type type, size_t choice) {
    size_t block = pt_type_block_values(type);
    static const size_t odd[] = {288, 32, 96, 480};
    return block == 256 ? 256 * (1 + choice % 2) : odd[choice % 4] + (block == 1 ? choice % 3 : 0);
}

static void check_products(const pt_kernels *kernels, const pt_kernels *portable) {
    static const size_t rows[] = {64, 1, 17, 70};
    pt_random random = {1};
    size_t turn = 0;
    for (size_t i = 0; i < PT_COUNT(types); i++) {
        for (pattern kind = 0; kind < PATTERN_COUNT; kind++, turn++) {
            sample given = make_sample(types[i], rows[(i + kind) % 4],
                                       columns_for(types[i], turn + i), kind, &random);
            pattern input = kind == PATTERN_ZERO && i % 2 ? PATTERN_RANDOM : kind;
            check_case(kernels, portable, &given, 1 + (turn + i) % PT_SHORT_BATCH, input, &random);
            check_case(kernels, portable, &given, PT_SHORT_BATCH + 1 + turn % 6, input, &random);
            free_guarded(NULL);
        }
    }
}

static void products_match_portable_and_exact_arithmetic(void **state) {
    (void)state;
    for_each_tier(check_products);
}

static void check_short_batches(const pt_kernels *kernels, const pt_kernels *portable) {
    (void)portable;
    pt_random random = {2};
    for (size_t i = 0; i < PT_COUNT(types); i++) {
        pt_matrix matrix =
            make_sample(types[i], 64, columns_for(types[i], 0), PATTERN_RANDOM, &random).matrix;
        const float *values = floats_in(PATTERN_RANDOM, PT_SHORT_BATCH * matrix.columns, &random);
        float alone[PT_SHORT_BATCH][PT_CHUNK_ROWS];
        for (size_t token = 0; token < PT_SHORT_BATCH; token++)
            memcpy(alone[token],
                   multiply(kernels, &matrix, values + token * matrix.columns, 1, NULL),
                   sizeof alone[token]);
        for (size_t tokens = 2; tokens <= PT_SHORT_BATCH; tokens++)
            assert_memory_equal(multiply(kernels, &matrix, values, tokens, NULL), alone,
                                tokens * sizeof alone[0]);
        free_guarded(NULL);
    }
}

static void short_batches_give_the_bits_of_single_tokens(void **state) {
    (void)state;
    for_each_tier(check_short_batches);
}

static void packing_changes_no_weight(void **state) {
    pt_random random = {3};
    for (size_t i = 0; i < PT_COUNT(types); i++) {
        sample given = make_sample(types[i], 70, columns_for(types[i], 3), PATTERN_RANDOM, &random);
        size_t columns = given.matrix.columns;
        float *values = guarded(columns * sizeof *values);
        for (size_t row = 0; row < given.matrix.rows; row++) {
            pt_matrix_row(&given.matrix, row, values);
            assert_near(values, given.weights + row * columns, columns, 0);
        }
        free_guarded(state);
    }
}

// A code that wrapped around would be far from the portable one, or from its own rotated weight.
static void check_panels(const pt_kernels *kernels, const pt_kernels *portable) {
    pt_random random = {4};
    for (size_t turn = 0; kernels->unpack_panel && turn < PT_COUNT(types) * PATTERN_COUNT; turn++) {
        pt_tensor_type type = types[turn / PATTERN_COUNT];
        if (!pt_layout_of(type).bits)
            continue;
        sample given = make_sample(type, 64, 256, turn % PATTERN_COUNT, &random);
        pt_group group = pt_chunk_group(&given.matrix, given.matrix.chunks, 0);
        uint8_t *codes = guarded((size_t)PT_CHUNK_ROWS * PT_GROUP_COLUMNS);
        kernels->unpack_panel(&group, given.matrix.panel_scales, codes);
        for (size_t row = 0; row < PT_CHUNK_ROWS; row++) {
            float expected[PT_GROUP_COLUMNS];
            float found[PT_GROUP_COLUMNS];
            portable->rotate_blocks(given.weights + row * 256, 256, expected);
            for (size_t k = 0; k < PT_GROUP_COLUMNS; k++) {
                expected[k] /= 16 * given.matrix.panel_scales[row];
                found[k] = (int8_t)(codes[pt_panel_index(kernels, k, row)] - kernels->panel_bias);
            }
            // Half a step from rounding, and up to one from a whole-numbered multiplier.
            assert_near(found, expected, PT_GROUP_COLUMNS, 1.51F);
        }
        free_guarded(NULL);
    }
}

static void panels_hold_the_rotated_weights(void **state) {
    (void)state;
    for_each_tier(check_panels);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packing_changes_no_weight),
        cmocka_unit_test(panels_hold_the_rotated_weights),
        cmocka_unit_test(products_match_portable_and_exact_arithmetic),
        cmocka_unit_test(short_batches_give_the_bits_of_single_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
