// How often the search is right, on seeded phones that are noisy, stall and throttle.
#include "support/check.h"

#include <math.h>

#include "base/numbers.h"
#include "support/simulation.h"

enum { RUNS = 200, EXHAUSTIVE_SAMPLES = 20 };

// The logarithm of each phase's speed at depth, and with no text in the cache. The indices are
// places in the plan, and decode has one batch size.
typedef struct truth {
    double deep[PT_PHASE_COUNT][PT_TIER_COUNT][PT_MAX_TEAMS][PT_KV_TYPE_COUNT][PT_MAX_BATCHES];
    double shallow[PT_PHASE_COUNT][PT_TIER_COUNT][PT_MAX_TEAMS];
} truth;

static double true_speed(const simulation *phone, const pt_config *config, pt_phase phase,
                         bool deep) {
    const truth *speeds = phone->truth;
    size_t team = 0;
    while (!pt_team_equal(&phone->plan.teams[team],
                          phase == PT_PREFILL ? &config->prefill : &config->decode))
        team++;
    size_t batch = 0;
    while (phase == PT_PREFILL && phone->plan.batches[batch] != config->batch)
        batch++;
    return (phase == PT_PREFILL ? 200 : 20) *
           exp(deep ? speeds->deep[phase][config->tier][team][config->kv_type][batch]
                    : speeds->shallow[phase][config->tier][team]);
}

static double true_score(const simulation *phone, const pt_config *config) {
    return pt_score(true_speed(phone, config, PT_PREFILL, true),
                    true_speed(phone, config, PT_DECODE, true));
}

// The portable kernels are the reference, and are not counted as candidates.
static size_t count_candidates(const pt_plan *plan) {
    return (plan->tier_count - 1) * plan->team_count * plan->team_count * PT_KV_TYPE_COUNT *
           plan->batch_count;
}

static size_t take(size_t *number, size_t choices) {
    size_t choice = *number % choices;
    *number /= choices;
    return choice;
}

static pt_config candidate(const pt_plan *plan, size_t number) {
    pt_config config = {.tier = plan->tiers[1 + take(&number, plan->tier_count - 1)]};
    config.prefill = plan->teams[take(&number, plan->team_count)];
    config.decode = plan->teams[take(&number, plan->team_count)];
    config.kv_type = (pt_kv_type)take(&number, PT_KV_TYPE_COUNT);
    config.batch = plan->batches[number];
    return config;
}

static void draw(pt_random *random, double most, double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = most * (2 * pt_random_unit(random) - 1);
}

// Each lever has an effect of its own, and one that depends on the tier and one on the team.
static void draw_phase(truth *speeds, const pt_plan *plan, pt_phase phase, pt_random *random) {
    enum { OTHERS = PT_KV_TYPE_COUNT + PT_MAX_BATCHES };
    double teams[PT_MAX_TEAMS] = {0};
    double others[OTHERS] = {0};
    double by_team[PT_MAX_TEAMS][OTHERS] = {0};
    draw(random, 0.25, teams, plan->team_count);
    draw(random, 0.10, others, OTHERS);
    for (size_t team = 0; team < plan->team_count; team++)
        draw(random, 0.05, by_team[team], OTHERS);
    for (const pt_tier *tier = plan->tiers; tier < plan->tiers + plan->tier_count; tier++) {
        double own;
        double by_tier[OTHERS] = {0};
        double *shallow = speeds->shallow[phase][*tier];
        draw(random, 0.15, &own, 1);
        draw(random, 0.05, by_tier, OTHERS);
        draw(random, 0.08, shallow, plan->team_count);
        for (size_t team = 0; team < plan->team_count; team++) {
            shallow[team] += own + teams[team];
            for (size_t kv = 0; kv < PT_KV_TYPE_COUNT; kv++) {
                for (size_t batch = 0; batch < plan->batch_count; batch++) {
                    size_t b = PT_KV_TYPE_COUNT + batch;
                    speeds->deep[phase][*tier][team][kv][batch] =
                        shallow[team] + others[kv] + by_tier[kv] + by_team[team][kv] + others[b] +
                        by_tier[b] + by_team[team][b];
                }
            }
        }
    }
}

// Draws phones until the runner-up is 4% to 8% behind, and returns the best score.
static double draw_phone(simulation *phone, truth *speeds) {
    for (;;) {
        draw_phase(speeds, &phone->plan, PT_PREFILL, &phone->random);
        draw_phase(speeds, &phone->plan, PT_DECODE, &phone->random);
        double best = 0;
        double second = 0;
        for (size_t i = 0; i < count_candidates(&phone->plan); i++) {
            pt_config config = candidate(&phone->plan, i);
            double score = true_score(phone, &config);
            second = fmax(second, fmin(best, score));
            best = fmax(best, score);
        }
        if (second <= best * 0.96 && second >= best * 0.92)
            return best;
    }
}

static simulation noisy_phone(pt_plan plan, uint64_t seed) {
    simulation phone = quiet_phone();
    phone.plan = plan;
    phone.random.state = seed;
    phone.noise = 0.10;
    phone.outliers = 0.05;
    return phone;
}

// Two tiers, two teams for each phase, two caches and three batch sizes.
static pt_plan smallest_plan(void) {
    pt_plan plan = quiet_phone().plan;
    plan.tiers[1] = PT_TIER_DOTPROD;
    plan.tiers[2] = PT_TIER_I8MM;
    plan.tier_count = 3;
    plan.team_count = 2;
    plan.batch_count = 3;
    assert_int_equal(count_candidates(&plan), 48);
    return plan;
}

static void assert_finds_the_best(pt_plan plan, pt_effort effort) {
    size_t right = 0;
    size_t most_trials = 0;
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        truth speeds;
        simulation phone = noisy_phone(plan, seed);
        phone.speed = true_speed;
        phone.truth = &speeds;
        phone.throttle_at = 1 + pt_random_next(&phone.random) % 100;
        double best = draw_phone(&phone, &speeds);
        pt_search search = search_for(&phone, effort, PT_GOAL_SPEED);
        right += true_score(&phone, &search.winner) >= best * 0.97;
        most_trials = pt_max(most_trials, phone.trials);
        pt_search_free(&search);
    }
    print_message("%zu candidates: right in %zu runs of %d, with at most %zu trials\n",
                  count_candidates(&plan), right, RUNS, most_trials);
    assert_in_range(right, RUNS * 95 / 100, RUNS);
    assert_in_range(most_trials, 1, count_candidates(&plan) * EXHAUSTIVE_SAMPLES / 3);
}

static void finds_the_best_of_48(void **state) {
    (void)state;
    assert_finds_the_best(smallest_plan(), PT_EFFORT_NORMAL);
    assert_finds_the_best(smallest_plan(), PT_EFFORT_FULL);
}

static void finds_the_best_of_a_whole_plan(void **state) {
    (void)state;
    assert_finds_the_best(quiet_phone().plan, PT_EFFORT_NORMAL);
    assert_finds_the_best(quiet_phone().plan, PT_EFFORT_FULL);
}

static void assert_rarely_a_winner(pt_effort effort, double drift, bool noise_is_shared) {
    size_t winners = 0;
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        simulation phone = noisy_phone(smallest_plan(), seed);
        phone.drift = drift;
        if (noise_is_shared) {
            phone.trial_noise = phone.noise;
            phone.noise = 0;
        }
        pt_search search = search_for(&phone, effort, PT_GOAL_SPEED);
        winners += search.outcome == PT_OUTCOME_BETTER;
        pt_search_free(&search);
    }
    print_message("identical candidates: a winner in %zu runs of %d\n", winners, RUNS);
    assert_in_range(winners, 0, RUNS * 5 / 100);
}

// Noise that strikes both phases at once is the harder case, since none of it cancels in the score.
static void identical_candidates_rarely_have_a_winner(void **state) {
    (void)state;
    for (int shared = 0; shared <= 1; shared++) {
        assert_rarely_a_winner(PT_EFFORT_QUICK, 0.03, shared);
        assert_rarely_a_winner(PT_EFFORT_NORMAL, 0.003, shared);
        assert_rarely_a_winner(PT_EFFORT_FULL, 0.003, shared);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_best_of_48),
        cmocka_unit_test(finds_the_best_of_a_whole_plan),
        cmocka_unit_test(identical_candidates_rarely_have_a_winner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
