// The kernels that work along a row, on every tier against the portable ones or a formula.
#include <math.h>

#include "support/check.h"
#include "support/guarded.h"
#include "support/kernel_check.h"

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

static double activated(pt_activation activation, double x) {
    double sigmoid = 1 / (1 + exp(-x));
    double gelu = x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    return (double[]){
        [PT_IDENTITY] = x, [PT_SILU] = x * sigmoid, [PT_GELU] = gelu, [PT_SIGMOID] = sigmoid}
        [activation];
}

// Rows at an odd stride, with values on both slopes of every activation.
static pt_float_rows odd_rows(pattern kind, size_t rows, size_t depth, pt_random *random) {
    size_t stride = depth + 1 + 2 * (pt_random_next(random) % 4);
    size_t count = (rows - 1) * stride + depth;
    float *values = floats_in(kind, count, random);
    for (size_t i = 0; i < count; i++)
        values[i] *= (float)(1 + i % 8);
    return (pt_float_rows){values, stride, depth};
}

static pt_output output_like(pt_float_rows input, size_t rows) {
    float *values = copy_of(input.values, (rows - 1) * input.stride + input.depth);
    return (pt_output){values, input.stride, rows, false};
}

typedef enum gating { APART, OVER_GATES, OVER_VALUES, NO_VALUES, GATING_COUNT } gating;

static void check_gating(const pt_kernels *kernels, pt_activation activation, gating how,
                         pattern kind, pt_random *random) {
    enum { ROWS = 3 };
    size_t depth = 16 * (1 + pt_random_next(random) % 9);
    pt_float_rows gates = odd_rows(kind, ROWS, depth, random);
    pt_float_rows values = odd_rows(PATTERN_OUTLIERS, ROWS, depth, random);
    pt_float_rows before = how == OVER_GATES    ? gates
                           : how == OVER_VALUES ? values
                                                : odd_rows(PATTERN_RANDOM, ROWS, depth, random);
    pt_output out = output_like(before, ROWS);
    pt_float_rows same = {out.values, out.stride, depth};
    const pt_float_rows *factors = how == OVER_VALUES ? &same : &values;
    kernels->gate(activation, how == OVER_GATES ? &same : &gates, how == NO_VALUES ? NULL : factors,
                  &out);
    for (size_t at = 0; at < (ROWS - 1) * out.stride + depth; at++) {
        size_t row = at / out.stride;
        size_t i = at % out.stride;
        if (i >= depth) {
            assert_near(out.values + at, before.values + at, 1, 0);
            continue;
        }
        double value = how == NO_VALUES ? 1 : values.values[row * values.stride + i];
        float expected =
            (float)(activated(activation, gates.values[row * gates.stride + i]) * value);
        assert_near(out.values + at, &expected, 1, 2e-5F * fabsf(expected) + 1e-11F);
    }
}

static void check_gate(const pt_kernels *kernels, const pt_kernels *portable) {
    (void)portable;
    pt_random random = {5};
    for (pt_activation activation = PT_IDENTITY; activation <= PT_SIGMOID; activation++) {
        for (size_t turn = 0; turn < (size_t)GATING_COUNT * PATTERN_COUNT; turn++) {
            check_gating(kernels, activation, turn % GATING_COUNT, turn / GATING_COUNT, &random);
            free_guarded(NULL);
        }
    }
}

static void check_soft_cap(const pt_kernels *kernels, const pt_kernels *portable) {
    enum { ROWS = 3 };
    (void)portable;
    pt_random random = {8};
    for (size_t turn = 0; turn < (size_t)2 * PATTERN_COUNT; turn++) {
        float cap = turn % 2 ? 30 : 2;
        pt_float_rows before = odd_rows(turn / 2, ROWS, PT_CHUNK_ROWS, &random);
        pt_output rows = output_like(before, ROWS);
        kernels->soft_cap(cap, &rows);
        for (size_t at = 0; at < (ROWS - 1) * rows.stride + PT_CHUNK_ROWS; at++) {
            double x = before.values[at];
            float expected = (float)(at % rows.stride < PT_CHUNK_ROWS ? cap * tanh(x / cap) : x);
            assert_near(rows.values + at, &expected, 1, 3e-6F * cap);
        }
    }
}

enum { SOFTMAX_WIDTH = 128 };

static void expect_softmax(float *scores, const float *factors, pt_softmax *state, float *results) {
    double before = state->largest;
    for (size_t key = state->hidden; key < state->visible; key++)
        state->largest = fmaxf(state->largest, scores[key]);
    double fade = exp2(before - state->largest);
    double weights[PT_CHUNK_ROWS] = {0};
    double sum = state->sum * fade;
    for (size_t key = state->hidden; key < state->visible; key++) {
        weights[key] = exp2((double)scores[key] - state->largest);
        sum += weights[key];
    }
    state->sum = (float)sum;
    for (size_t key = 0; key < PT_CHUNK_ROWS; key++)
        scores[key] = (float)(weights[key] * (factors ? factors[key] : 1));
    for (size_t i = 0; i < SOFTMAX_WIDTH; i++)
        results[i] = (float)(results[i] * fade);
}

static void check_softmax(const pt_kernels *kernels, const pt_kernels *portable) {
    static const size_t windows[][2] = {{0, 0},  {0, 1},   {0, 17},  {0, 63}, {0, 64},  {0, 64},
                                        {1, 64}, {63, 64}, {64, 64}, {5, 38}, {20, 20}, {40, 9}};
    enum {
        ROWS = PT_COUNT(windows),
        SCORES = ROWS * PT_CHUNK_ROWS,
        RESULTS = ROWS * SOFTMAX_WIDTH
    };
    (void)portable;
    pt_random random = {6};
    pt_softmax states[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        states[row] = PT_SOFTMAX_START;
    for (size_t turn = 0; turn < (size_t)2 * PATTERN_COUNT; turn++) {
        float *scores = floats_in((turn + PATTERN_FLAT) % PATTERN_COUNT, SCORES, &random);
        float *results = floats_in(PATTERN_RANDOM, RESULTS, &random);
        float *expected_scores = copy_of(scores, SCORES);
        float *expected_results = copy_of(results, RESULTS);
        const float *factors = turn % 3 ? floats_in(PATTERN_RANDOM, PT_CHUNK_ROWS, &random) : NULL;
        pt_softmax expected[ROWS];
        for (size_t row = 0; row < ROWS; row++) {
            states[row].hidden = windows[(row + turn) % ROWS][0];
            states[row].visible = windows[(row + turn) % ROWS][1];
            expected[row] = states[row];
            expect_softmax(expected_scores + row * PT_CHUNK_ROWS, factors, &expected[row],
                           expected_results + row * SOFTMAX_WIDTH);
        }
        kernels->softmax_step(scores, factors, ROWS, states, results, SOFTMAX_WIDTH);
        assert_near(scores, expected_scores, SCORES, 1e-5F);
        assert_near(results, expected_results, RESULTS, 1e-5F);
        for (size_t row = 0; row < ROWS; row++) {
            assert_near(&states[row].largest, &expected[row].largest, 1, 0);
            assert_near(&states[row].sum, &expected[row].sum, 1, 1e-5F * expected[row].sum);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_EVERY_TIER(check_quantizers), ON_EVERY_TIER(check_rotations),
        ON_EVERY_TIER(check_f16),        ON_EVERY_TIER(check_normalize),
        ON_EVERY_TIER(check_gate),       ON_EVERY_TIER(check_soft_cap),
        ON_EVERY_TIER(check_softmax),    ON_EVERY_TIER(check_panel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
