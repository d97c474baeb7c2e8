#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "engine/native/sampler.h"
#include "support/check.h"

enum { VOCABULARY = 150, DRAWS = 1500 }; // Two blocks of the scan and a part of one.

static const pt_sampling unfiltered = {.temperature = 1, .top_p = 1, .repeat_penalty = 1};

static void count_draws(pt_sampling settings, const float *logits, size_t *counts) {
    pt_error error;
    pt_sampler *sampler = pt_sampler_create(&settings, VOCABULARY, &error);
    assert_succeeded(sampler, &error);
    memset(counts, 0, VOCABULARY * sizeof *counts);
    for (int i = 0; i < DRAWS; i++) {
        float copy[VOCABULARY];
        memcpy(copy, logits, sizeof copy);
        pt_token token = pt_sampler_choose(sampler, copy, NULL, 0);
        assert_in_range(token, 0, VOCABULARY - 1);
        counts[token]++;
    }
    pt_sampler_free(sampler);
}

// The definition: each filter in turn, by every token's place in the order of logits.
static void expected_shares(pt_sampling settings, const float *logits, double *shares) {
    size_t places[VOCABULARY] = {0};
    double weights_above[VOCABULARY] = {0};
    double top_k_weight = 0;
    double best_weight = 0;
    size_t top_k = settings.top_k ? settings.top_k : VOCABULARY;
    double weights[VOCABULARY];
    for (size_t i = 0; i < VOCABULARY; i++)
        weights[i] = exp((double)logits[i]);
    for (size_t i = 0; i < VOCABULARY; i++) {
        for (size_t other = 0; other < VOCABULARY; other++) {
            bool above = logits[other] > logits[i] || (logits[other] == logits[i] && other < i);
            places[i] += above;
            weights_above[i] += above ? weights[other] : 0;
        }
        top_k_weight += places[i] < top_k ? weights[i] : 0;
        best_weight = fmax(best_weight, weights[i]);
    }
    double total = 0;
    for (size_t i = 0; i < VOCABULARY; i++) {
        bool kept = places[i] < top_k && weights[i] >= settings.min_p * best_weight &&
                    (settings.top_p == 1 || weights_above[i] < settings.top_p * top_k_weight);
        shares[i] = kept || places[i] == 0 ? pow(weights[i], 1.0 / settings.temperature) : 0;
        total += shares[i];
    }
    for (size_t i = 0; i < VOCABULARY; i++)
        shares[i] /= total;
}

static void test_draws_follow_the_definition(void **state) {
    (void)state;
    static const size_t top_ks[] = {0, 1, 5, 40, VOCABULARY + 1};
    static const float top_ps[] = {1, 0.95F, 0.6F, 0};
    static const float min_ps[] = {0, 0.05F, 0.3F};
    static const float temperatures[] = {0.3F, 1, 5};
    pt_random random = {3};
    // The first three lengths share no factor, so every combination of the filters comes up.
    for (size_t round = 0; round < 60; round++) {
        pt_sampling settings = unfiltered;
        settings.top_k = top_ks[round % PT_COUNT(top_ks)];
        settings.top_p = top_ps[round % PT_COUNT(top_ps)];
        settings.min_p = min_ps[round % PT_COUNT(min_ps)];
        settings.temperature = temperatures[pt_random_next(&random) % PT_COUNT(temperatures)];
        settings.seed = round;
        float logits[VOCABULARY];
        for (size_t i = 0; i < VOCABULARY; i++) // In quarters, to make ties.
            logits[i] = (roundf(-6 * logf(1 - (float)pt_random_unit(&random))) / 4) - 3;

        double shares[VOCABULARY];
        size_t counts[VOCABULARY];
        expected_shares(settings, logits, shares);
        count_draws(settings, logits, counts);
        for (size_t i = 0; i < VOCABULARY; i++) {
            double expected = shares[i] * DRAWS;
            double allowed = expected > 0 ? (4 * sqrt(expected)) + 2 : 0;
            if (fabs((double)counts[i] - expected) > allowed)
                fail_msg("round %zu: token %zu came %zu times, not about %.1f", round, i, counts[i],
                         expected);
        }
    }
}

static void test_the_seed_decides_the_draws(void **state) {
    (void)state;
    const float logits[VOCABULARY] = {0};
    size_t counts[3][VOCABULARY];
    for (size_t i = 0; i < 3; i++) {
        pt_sampling settings = unfiltered;
        settings.seed = i / 2;
        count_draws(settings, logits, counts[i]);
    }
    assert_memory_equal(counts[0], counts[1], sizeof counts[0]);
    assert_memory_not_equal(counts[0], counts[2], sizeof counts[0]);
}

static void test_logits_that_are_not_finite(void **state) {
    (void)state;
    pt_sampling settings[] = {PT_DEFAULT_SAMPLING, PT_DEFAULT_SAMPLING, PT_DEFAULT_SAMPLING,
                              unfiltered};
    settings[1].top_k = 0;
    settings[2].temperature = 0;
    for (size_t i = 0; i < PT_COUNT(settings); i++) {
        float logits[VOCABULARY];
        size_t counts[VOCABULARY];
        for (size_t token = 0; token < VOCABULARY; token++)
            logits[token] = token % 2 ? -INFINITY : NAN;
        count_draws(settings[i], logits, counts);
        assert_int_equal(counts[0], DRAWS);

        logits[149] = -3e38F;
        count_draws(settings[i], logits, counts);
        assert_int_equal(counts[149], DRAWS);

        logits[20] = 1e30F;
        logits[70] = logits[130] = INFINITY;
        count_draws(settings[i], logits, counts);
        assert_int_equal(counts[70] + counts[130], DRAWS);
    }
}

// Checks what the penalties make of token 0's logit, by the rivals that it beats and loses to.
static void assert_penalized(pt_sampling settings, float logit, float expected) {
    static const pt_token history[] = {0, 0, 2, 0, 0, 2};
    pt_error error;
    pt_sampler *sampler = pt_sampler_create(&settings, 3, &error);
    assert_succeeded(sampler, &error);
    for (pt_token winner = 0; winner < 2; winner++) {
        float logits[] = {logit, expected + (winner ? 0.01F : -0.01F), -100};
        assert_int_equal(pt_sampler_choose(sampler, logits, history, PT_COUNT(history)), winner);
    }
    pt_sampler_free(sampler);
}

static void test_penalties(void **state) {
    (void)state;
    pt_sampling settings = {.penalty_window = 5, .repeat_penalty = 2};
    assert_penalized(settings, 8, 4);
    assert_penalized(settings, -8, -16);
    settings.frequency_penalty = 1;
    settings.presence_penalty = 0.5F;
    assert_penalized(settings, 8, 4 - 3 - 0.5F);
    settings.penalty_window = SIZE_MAX;
    assert_penalized(settings, 8, 4 - 4 - 0.5F);
    settings.penalty_window = 1;
    assert_penalized(settings, 8, 8);
}

static void test_settings_out_of_range_are_refused(void **state) {
    (void)state;
    static const struct {
        pt_sampling settings;
        const char *words;
    } cases[] = {
        {{.temperature = -1}, "temperature is -1"},
        {{.top_p = 1.5F}, "top-p is 1.5"},
        {{.min_p = NAN}, "min-p"},
        {{.repeat_penalty = 0}, "repeat penalty is 0"},
        {{.repeat_penalty = 1, .frequency_penalty = INFINITY}, "frequency penalty"},
        {{.repeat_penalty = 1, .presence_penalty = NAN}, "presence penalty"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_error error;
        assert_failed_with(pt_sampler_create(&cases[i].settings, 3, &error), &error,
                           cases[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_draws_follow_the_definition),
        cmocka_unit_test(test_the_seed_decides_the_draws),
        cmocka_unit_test(test_logits_that_are_not_finite),
        cmocka_unit_test(test_penalties),
        cmocka_unit_test(test_settings_out_of_range_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
