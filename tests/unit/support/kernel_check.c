#include "support/kernel_check.h"

#include <math.h>

#include "support/check.h"
#include "support/guarded.h"

static pt_tier tier_under_test;

float *floats_in(pattern kind, size_t count, pt_random *random) {
    float *values = guarded(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        float value = (float)(2 * pt_random_unit(random) - 1);
        if (kind == PATTERN_OUTLIERS && pt_random_next(random) % 50 == 0)
            value *= 1000;
        values[i] = kind == PATTERN_ZERO ? 0 : kind == PATTERN_FLAT ? -3 : value;
    }
    return values;
}

float *copy_of(const float *values, size_t count) {
    return memcpy(guarded(count * sizeof *values), values, count * sizeof *values);
}

void for_each_tier(void (*check)(const pt_kernels *kernels, const pt_kernels *portable)) {
    pt_kernels portable;
    pt_kernels_init(&portable, PT_TIER_PORTABLE);
    for (tier_under_test = 0; tier_under_test < PT_TIER_COUNT; tier_under_test++) {
        if (!pt_tier_runs_on(tier_under_test, pt_features_here()))
            continue;
        pt_kernels kernels;
        pt_kernels_init(&kernels, tier_under_test);
        check(&kernels, &portable);
        free_guarded(NULL);
    }
}

void on_every_tier(void **state) {
    for_each_tier(((const tier_check *)*state)->run);
}

float largest_magnitude(const float *values, size_t count) {
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(values[i]));
    return largest;
}

void assert_near(const float *values, const float *expected, size_t count, float tolerance) {
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(values[i] - expected[i]) <= tolerance))
            fail_msg("%s: value %zu is %.9g, not within %g of %.9g", pt_tier_name(tier_under_test),
                     i, (double)values[i], (double)tolerance, (double)expected[i]);
}
