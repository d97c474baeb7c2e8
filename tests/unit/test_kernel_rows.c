// The kernels that work along a row, on every tier against the portable ones.
#include <math.h>

#include "support/check.h"
#include "support/guarded.h"
#include "support/kernel_check.h"

static float *copy_of(const float *values, size_t count) {
    return memcpy(guarded(count * sizeof *values), values, count * sizeof *values);
}

static void check_quantizers(const pt_kernels *kernels, const pt_kernels *portable) {
    pt_random random = {1};
    for (size_t turn = 0; turn < (size_t)3 * PATTERN_COUNT; turn++) {
        size_t count = PT_BLOCK_COLUMNS * (1 + turn % 7);
        const float *values = floats_in(turn % PATTERN_COUNT, count, &random);
        size_t size = count / PT_BLOCK_COLUMNS * sizeof(pt_block);
        pt_block *blocks[2] = {guarded(size), guarded(size)};
        kernels->quantize_blocks(values, count, blocks[0]);
        portable->quantize_blocks(values, count, blocks[1]);
        assert_memory_equal(blocks[0], blocks[1], size);

        int8_t *codes[2] = {guarded(count), guarded(count)};
        float scale = kernels->quantize(values, count, codes[0]);
        assert_true(scale == portable->quantize(values, count, codes[1]));
        assert_memory_equal(codes[0], codes[1], count);
        for (size_t i = 0; i < count; i++)
            assert_near(&(float){scale * codes[0][i]}, &values[i], 1, 0.501F * scale);
    }
}

static void check_rotations(const pt_kernels *kernels, const pt_kernels *portable) {
    pt_random random = {2};
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++) {
        size_t count = (size_t)64 * (1 + kind);
        const float *values = floats_in(kind, count, &random);
        float *found = guarded((count - 32) * sizeof *found);
        float *expected = copy_of(values, count);
        kernels->rotate_blocks(values + 32, count - 32, found);
        portable->rotate_blocks(values + 32, count - 32, expected);
        assert_near(found, expected, count - 32, 0);

        found = copy_of(values, count);
        expected = copy_of(values, count);
        kernels->rotate_head(found, count);
        portable->rotate_head(expected, count);
        assert_near(found, expected, count, 0);
        kernels->rotate_head(found, count);
        for (size_t i = 0; i < count; i++)
            found[i] /= 64;
        assert_near(found, values, count, 1e-6F * largest_magnitude(values, count));
    }
}

static void check_f16(const pt_kernels *kernels, const pt_kernels *portable) {
    pt_random random = {3};
    float *values = floats_in(PATTERN_OUTLIERS, 96, &random);
    memcpy(values, (float[]){1e9F, -INFINITY, 65519, 1e-7F, -0.0F}, 5 * sizeof *values);
    uint16_t *halves[2] = {guarded(192), guarded(192)};
    kernels->to_f16(values, 96, halves[0]);
    portable->to_f16(values, 96, halves[1]);
    assert_memory_equal(halves[0], halves[1], 192);
    assert_true(pt_float_from_f16(halves[0][0]) == PT_F16_MAX);
    assert_true(pt_float_from_f16(halves[0][1]) == -PT_F16_MAX);
}

static void check_normalize(const pt_kernels *kernels, const pt_kernels *portable) {
    static const size_t counts[] = {1, 15, 64, 80, 577};
    pt_random random = {4};
    for (size_t turn = 0; turn < PT_COUNT(counts) * PATTERN_COUNT; turn++) {
        size_t count = counts[turn % PT_COUNT(counts)];
        float *values = floats_in(turn % PATTERN_COUNT, count, &random);
        const float *weights = floats_in(PATTERN_RANDOM, count, &random);
        float *expected = guarded(count * sizeof *expected);
        portable->normalize(values, weights, count, 1e-5F, expected);
        kernels->normalize(values, weights, count, 1e-5F, values);
        assert_near(values, expected, count, 1e-5F * largest_magnitude(expected, count));
    }
}

static void check_swiglu(const pt_kernels *kernels, const pt_kernels *portable) {
    enum { ROWS = 3, STRIDE = 70, SIZE = (ROWS - 1) * STRIDE + PT_CHUNK_ROWS };
    pt_random random = {5};
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++) {
        const float *gate = floats_in(kind, (size_t)ROWS * PT_CHUNK_ROWS, &random);
        const float *up = floats_in(kind, (size_t)ROWS * PT_CHUNK_ROWS, &random);
        float *out[2] = {guarded(SIZE * sizeof(float)), guarded(SIZE * sizeof(float))};
        kernels->swiglu(gate, up, &(pt_output){out[0], STRIDE, ROWS, false});
        portable->swiglu(gate, up, &(pt_output){out[1], STRIDE, ROWS, false});
        for (size_t i = 0; i < SIZE; i++)
            assert_near(&out[0][i], &out[1][i], 1, 2e-5F * fabsf(out[1][i]) + 1e-15F);
    }
}

static void check_softmax(const pt_kernels *kernels, const pt_kernels *portable) {
    enum { ROWS = 6, WIDTH = 128, SCORES = ROWS * PT_CHUNK_ROWS, RESULTS = ROWS * WIDTH };
    static const size_t visible[ROWS] = {0, 1, 17, 63, 64, 64};
    pt_random random = {6};
    pt_softmax states[2][ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        states[0][row] = PT_SOFTMAX_START;
        states[0][row].visible = visible[row];
        states[1][row] = states[0][row];
    }
    for (size_t turn = 0; turn < (size_t)2 * PATTERN_COUNT; turn++) {
        float *scores = floats_in((turn + PATTERN_FLAT) % PATTERN_COUNT, SCORES, &random);
        float *results = floats_in(PATTERN_RANDOM, RESULTS, &random);
        float *expected_scores = copy_of(scores, SCORES);
        float *expected_results = copy_of(results, RESULTS);
        const float *factors = turn % 3 ? floats_in(PATTERN_RANDOM, PT_CHUNK_ROWS, &random) : NULL;
        kernels->softmax_step(scores, factors, ROWS, states[0], results, WIDTH);
        portable->softmax_step(expected_scores, factors, ROWS, states[1], expected_results, WIDTH);
        assert_near(scores, expected_scores, SCORES, 1e-5F);
        assert_near(results, expected_results, RESULTS, 1e-5F);
        for (size_t row = 0; row < ROWS; row++) {
            assert_near(&states[0][row].largest, &states[1][row].largest, 1, 0);
            assert_near(&states[0][row].sum, &states[1][row].sum, 1, 1e-5F * states[1][row].sum);
        }
    }
}

// Tiers order their panels and rows differently, so each is checked against integer arithmetic.
static void check_panel(const pt_kernels *kernels, const pt_kernels *portable) {
    pt_random random = {7};
    for (size_t rows = 1; rows <= 13; rows++) {
        size_t depth = PT_BLOCK_COLUMNS * (1 + rows % PT_GROUP_BLOCKS);
        pattern kind = rows % 3;
        int8_t levels[PT_CHUNK_ROWS][PT_GROUP_COLUMNS];
        uint8_t *codes = guarded(depth * PT_CHUNK_ROWS);
        for (size_t i = 0; i < depth * PT_CHUNK_ROWS; i++) {
            int8_t level =
                (int8_t)(kind == PATTERN_FLAT ? 0x80 - i / depth % 2 : pt_random_next(&random));
            levels[i / depth][i % depth] = level;
            codes[pt_panel_index(kernels, i % depth, i / depth)] = level + kernels->panel_bias;
        }
        pt_panel panel = {codes, floats_in(PATTERN_RANDOM, PT_CHUNK_ROWS, &random), codes, 1 << 16};
        const float *values = floats_in(kind, rows * depth, &random);
        pt_int8_rows input = {guarded(pt_round_up(rows, 2) * depth),
                              guarded(rows * sizeof(pt_row_scale)), depth};
        float *remainders = copy_of(values, rows * depth);
        kernels->quantize_rows(remainders, 0, rows, &input, rows % 2 ? remainders : NULL);
        float *out = guarded(rows * PT_CHUNK_ROWS * sizeof *out);
        kernels->multiply_panel(&panel, &input, &(pt_output){out, PT_CHUNK_ROWS, rows, false});
        for (size_t row = 0; row < rows; row++) {
            int8_t rounded[PT_GROUP_COLUMNS];
            float scale = portable->quantize(values + row * depth, depth, rounded);
            for (size_t k = 0; k < depth && rows % 2; k++) {
                float whole = remainders[row * depth + k] + scale * (float)rounded[k];
                assert_near(&whole, values + row * depth + k, 1, 1e-4F * scale);
            }
            for (size_t column = 0; column < PT_CHUNK_ROWS; column++) {
                int32_t sum = 0;
                for (size_t k = 0; k < depth; k++)
                    sum += levels[column][k] * rounded[k];
                float expected = (float)sum * scale * panel.scales[column];
                assert_near(out + row * PT_CHUNK_ROWS + column, &expected, 1,
                            1e-6F * fabsf(expected));
            }
        }
    }
}

typedef struct check {
    void (*run)(const pt_kernels *kernels, const pt_kernels *portable);
} check;

static void on_every_tier(void **state) {
    for_each_tier(((const check *)*state)->run);
}

#define ON_EVERY_TIER(function)                                                                    \
    {                                                                                              \
        #function, on_every_tier, NULL, NULL, &(check) {                                           \
            function                                                                               \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_EVERY_TIER(check_quantizers), ON_EVERY_TIER(check_rotations),
        ON_EVERY_TIER(check_f16),        ON_EVERY_TIER(check_normalize),
        ON_EVERY_TIER(check_swiglu),     ON_EVERY_TIER(check_softmax),
        ON_EVERY_TIER(check_panel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
