// The kernels that carry a state, on every tier against their definitions in double precision.
#include <float.h>
#include <math.h>

#include "support/check.h"
#include "support/guarded.h"
#include "support/kernel_check.h"

enum { TOKENS = 13, STRIDE = 259 };

// How many tokens each call takes: all at once, and then in pieces.
static const size_t cuts[] = {TOKENS, 1, 2, 5};

static size_t span_of(size_t width) {
    return (size_t)(TOKENS - 1) * STRIDE + width;
}

static pt_output piece_of(float *values, size_t first, size_t cut) {
    return (pt_output){values + first * STRIDE, STRIDE, pt_min(cut, TOKENS - first), false};
}

static void check_taps(const pt_kernels *kernels, size_t tap_count, pt_random *random) {
    size_t kept = (tap_count - 1) * PT_CHUNK_ROWS;
    size_t span = span_of(PT_CHUNK_ROWS);
    const float *taps = floats_in(PATTERN_RANDOM, tap_count * PT_CHUNK_ROWS, random);
    const float *inputs = floats_in(PATTERN_RANDOM, kept + (size_t)TOKENS * PT_CHUNK_ROWS, random);
    float *before = floats_in(PATTERN_RANDOM, span, random);
    float *expected = copy_of(before, span);
    for (size_t at = 0; at < (size_t)TOKENS * PT_CHUNK_ROWS; at++) {
        size_t channel = at % PT_CHUNK_ROWS;
        double sum = 0;
        for (size_t tap = 0; tap < tap_count; tap++)
            sum += (double)taps[tap * PT_CHUNK_ROWS + channel] * inputs[at + tap * PT_CHUNK_ROWS];
        expected[at / PT_CHUNK_ROWS * STRIDE + channel] = (float)sum;
        before[at / PT_CHUNK_ROWS * STRIDE + channel] = inputs[kept + at];
    }
    for (size_t turn = 0; turn < PT_COUNT(cuts); turn++) {
        float *history = copy_of(inputs, kept);
        float *found = copy_of(before, span);
        for (size_t first = 0; first < TOKENS; first += cuts[turn]) {
            pt_output out = piece_of(found, first, cuts[turn]);
            pt_float_rows apart = {inputs + kept + first * PT_CHUNK_ROWS, PT_CHUNK_ROWS,
                                   PT_CHUNK_ROWS};
            pt_float_rows same = {out.values, STRIDE, PT_CHUNK_ROWS};
            kernels->convolve(taps, tap_count, history, turn % 2 ? &same : &apart, &out);
        }
        assert_near(found, expected, span, turn ? 0 : 1e-6F);
        assert_near(history, inputs + (size_t)TOKENS * PT_CHUNK_ROWS, kept, 0);
        expected = found;
    }
}

static void check_convolve(const pt_kernels *kernels, const pt_kernels *portable) {
    (void)portable;
    pt_random random = {1};
    for (size_t tap_count = 2; tap_count <= PT_MAX_TAPS; tap_count++) {
        check_taps(kernels, tap_count, &random);
        free_guarded(NULL);
    }
}

static float *unit_rows(size_t size, pt_random *random) {
    float *rows = floats_in(PATTERN_RANDOM, TOKENS * size, random);
    for (float *row = rows; row < rows + TOKENS * size; row += size) {
        float squares = 0;
        for (size_t i = 0; i < size; i++)
            squares += row[i] * row[i];
        for (size_t i = 0; i < size; i++)
            row[i] /= sqrtf(squares);
    }
    return rows;
}

static pt_delta_rows delta_rows(size_t size, pt_random *random) {
    static const float decays[TOKENS] = {0.9F, 1, 1e-3F, 0.5F,   1e-30F, 0.99F, 1e-42F,
                                         0,    1, 0.7F,  0.999F, 0.2F,   0.95F};
    float *strengths = floats_in(PATTERN_RANDOM, TOKENS, random);
    for (size_t token = 0; token < TOKENS; token++)
        strengths[token] = fabsf(strengths[token]);
    return (pt_delta_rows){.queries = unit_rows(size, random),
                           .keys = unit_rows(size, random),
                           .values = floats_in(PATTERN_RANDOM, TOKENS * size, random),
                           .decays = copy_of(decays, TOKENS),
                           .strengths = strengths,
                           .size = size};
}

// Follows one column of S, which is `value`'s part of the state, through every token.
static void expect_column(const pt_delta_rows *input, size_t value, float *state, float *out) {
    size_t size = input->size;
    float *saved = state + value / 16 * 16 * size + value % 16;
    double column[256];
    for (size_t i = 0; i < size; i++)
        column[i] = saved[16 * i];
    for (size_t token = 0; token < TOKENS; token++) {
        double missing = input->values[token * size + value];
        for (size_t i = 0; i < size; i++) {
            column[i] *= input->decays[token];
            missing -= column[i] * input->keys[token * size + i];
        }
        double sum = 0;
        for (size_t i = 0; i < size; i++) {
            column[i] += missing * input->strengths[token] * input->keys[token * size + i];
            sum += column[i] * input->queries[token * size + i];
        }
        out[token * STRIDE + value] = (float)sum;
    }
    for (size_t i = 0; i < size; i++)
        saved[16 * i] = (float)column[i];
}

static void run_delta_rule(const pt_kernels *kernels, float *state, pt_delta_rows input, size_t cut,
                           float *found) {
    for (size_t first = 0; first < TOKENS; first += cut) {
        size_t at = first * input.size;
        pt_delta_rows piece = {input.queries + at,   input.keys + at,         input.values + at,
                               input.decays + first, input.strengths + first, input.size};
        pt_output out = piece_of(found, first, cut);
        kernels->delta_rule(state, &piece, &out);
    }
}

static void check_head(const pt_kernels *kernels, size_t size, pattern start, pt_random *random) {
    size_t span = span_of(size);
    pt_delta_rows input = delta_rows(size, random);
    const float *first_state = floats_in(start, size * size, random);
    const float *before = floats_in(PATTERN_RANDOM, span, random);
    float *expected_state = copy_of(first_state, size * size);
    float *expected = copy_of(before, span);
    for (size_t value = 0; value < size; value++)
        expect_column(&input, value, expected_state, expected);
    for (size_t turn = 0; turn < PT_COUNT(cuts); turn++) {
        float *state = copy_of(first_state, size * size);
        float *found = copy_of(before, span);
        run_delta_rule(kernels, state, input, cuts[turn], found);
        assert_near(found, expected, span, turn ? 0 : 5e-6F);
        assert_near(state, expected_state, size * size, turn ? 0 : 1e-6F);
        expected = found;
        expected_state = state;
    }
}

static void check_delta_rule(const pt_kernels *kernels, const pt_kernels *portable) {
    (void)portable;
    pt_random random = {2};
    for (size_t size = 64; size <= 256; size *= 2) {
        check_head(kernels, size, size == 64 ? PATTERN_ZERO : PATTERN_RANDOM, &random);
        free_guarded(NULL);
    }
}

// A state that nothing writes to fades away, which must not leave it among the slow subnormals.
static void check_fading(const pt_kernels *kernels, const pt_kernels *portable) {
    enum { SIZE = 64, STATE = SIZE * SIZE };
    (void)portable;
    pt_random random = {3};
    pt_delta_rows input = delta_rows(SIZE, &random);
    float decays[TOKENS];
    for (size_t token = 0; token < TOKENS; token++)
        decays[token] = 0x1p-10F;
    input.decays = decays;
    input.strengths = floats_in(PATTERN_ZERO, TOKENS, &random);
    float *state = floats_in(PATTERN_RANDOM, STATE, &random);
    run_delta_rule(kernels, state, input, TOKENS, guarded(span_of(SIZE) * sizeof(float)));
#if defined(__x86_64__)
    assert_true(largest_magnitude(state, STATE) == 0);
#endif
    volatile float smallest = FLT_MIN;
    assert_true(largest_magnitude(state, STATE) < smallest);
    assert_true(smallest / 2 > 0); // The caller's arithmetic is as it was.
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_EVERY_TIER(check_convolve),
        ON_EVERY_TIER(check_delta_rule),
        ON_EVERY_TIER(check_fading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
