// The contest of backends on a simulated phone, and the answer check for a child's logits.
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "support/check.h"
#include "support/simulation.h"
#include "tune/divergence.h"

enum { LAYERS = 32 };

typedef struct world {
    simulation phone;
    // Of the native engine's 200 and 20 tokens a second, for a config on llama.cpp.
    double (*share)(const pt_config *config, pt_phase phase);
    bool (*is_wrong)(const pt_config *config); // Or NULL.
    double compile_seconds; // That the GPU's first prompt takes more, after each start.
    size_t gpu_lasts;       // For so many trials since its last check; 0 for ever.
    size_t gpu_trials;
    bool compiled;
    size_t starts;
    size_t landings;
    pt_probe probe;
    pt_search search;
    pt_contest contest;
    pt_findings findings;
} world;

static double speed(const simulation *phone, const pt_config *config, pt_phase phase, bool deep) {
    (void)deep;
    const world *self = phone->truth;
    return (phase == PT_PREFILL ? 200 : 20) *
           (config->backend.build[0] ? self->share(config, phase) : 1);
}

static bool check(void *context, const pt_config *config, const pt_progress *progress,
                  pt_check *result, pt_error *error) {
    (void)progress;
    (void)error;
    world *self = context;
    self->starts += config->backend.build[0] != '\0';
    self->gpu_trials = 0;
    *result = (pt_check){.divergence = self->is_wrong && self->is_wrong(config) ? 3 : 0.001};
    return true;
}

static bool start(void *context, const pt_config *config, const pt_progress *progress, bool *fresh,
                  pt_error *error) {
    (void)progress;
    (void)error;
    world *self = context;
    *fresh = config->backend.build[0];
    self->starts += *fresh;
    self->compiled = false;
    return true;
}

static bool measure(void *context, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    world *self = context;
    if (config->backend.device[0]) {
        if (self->gpu_lasts && ++self->gpu_trials > self->gpu_lasts)
            return PT_FAIL(error, "crashed");
        self->phone.seconds += trial->prefill && !self->compiled ? self->compile_seconds : 0;
        self->compiled |= trial->prefill > 0;
    }
    return self->phone.probe.measure(context, config, trial, progress, times, error);
}

static void count_landing(void *context, const pt_race *race, const pt_arm *arm) {
    assert_true(arm >= race->arms && arm < race->arms + race->arm_count);
    ((world *)context)->landings++;
}

static void run_contest(world *self, pt_effort effort) {
    static pt_backend places[] = {{.build = "b"}, {.build = "b", .device = "GPU"}};
    self->phone.speed = speed;
    self->phone.truth = self;
    self->search = search_for(&self->phone, PT_EFFORT_QUICK, PT_GOAL_SPEED);
    pt_findings_draw(&self->findings, &self->search);
    self->probe = self->phone.probe; // Its context, the phone, is also the world.
    self->probe.check = check;
    self->probe.start = start;
    self->probe.measure = measure;
    self->search.rig.probe = &self->probe;
    self->search.rig.watcher = (pt_watcher){count_landing, self};
    self->search.rig.trials = 0;
    self->contest =
        (pt_contest){&self->search.plan,  effort,           &self->search.rig,
                     self->search.winner, .places = places, .place_count = PT_COUNT(places),
                     .layers = LAYERS};
    pt_error error;
    assert_succeeded(pt_contest_run(&self->contest, NULL, &error), &error);
    pt_findings_extend(&self->findings, &self->contest);
}

static int make_world(void **state) {
    world *self = *state = calloc(1, sizeof *self);
    self->phone = quiet_phone();
    return 0;
}

static int free_world(void **state) {
    world *self = *state;
    pt_contest_free(&self->contest);
    pt_search_free(&self->search);
    free(self);
    return 0;
}

static world *another_world(void **state) {
    free_world(state);
    make_world(state);
    return *state;
}

static const pt_backend on_gpu = {.build = "b", .device = "GPU"};

// It peaks at 20 of the 32 layers, on 2 threads, without flash attention and with the 8-bit cache.
static double split_is_best(const pt_config *config, pt_phase phase) {
    const pt_backend *backend = &config->backend;
    double distance = fabs((double)pt_min(backend->layers, LAYERS) - 20) / LAYERS;
    size_t threads = phase == PT_PREFILL ? config->prefill.threads : config->decode.threads;
    return (backend->device[0] ? 1.2 - distance : 0.5) * (threads == 2 ? 1.1 : 1) *
           (backend->flash_attention ? 1 : 1.1) * (config->kv_type == PT_KV_Q8 ? 1.1 : 1);
}

static void every_lever_reaches_its_best(void **state) {
    world *self = *state;
    self->share = split_is_best;
    run_contest(self, PT_EFFORT_FULL);
    const pt_config *winner = &self->contest.winner->config;
    assert_string_equal(pt_backend_offload(&winner->backend).text, "GPU: 20 layers");
    assert_int_equal(winner->prefill.threads, 2);
    assert_int_equal(winner->decode.threads, 2);
    assert_false(winner->backend.flash_attention);
    assert_int_equal(winner->kv_type, PT_KV_Q8);
    assert_int_equal(self->findings.outcome, PT_OUTCOME_BETTER);
    assert_float_equal(self->findings.speeds.decode / self->findings.default_speeds.decode,
                       1.2 * 1.1 * 1.1 * 1.1, 0.001);
    assert_int_equal(self->landings, self->search.rig.trials);
}

static double npu(const pt_config *config, pt_phase phase) {
    if (!config->backend.device[0])
        return 0.5;
    return phase == PT_PREFILL ? 4 : 0.2;
}

static void each_phase_has_its_own_winner(void **state) {
    world *self = *state;
    self->share = npu;
    self->phone.conditions.power = (pt_power){.watts = 1};
    self->phone.watts_a_thread[PT_PREFILL] = 0.5;
    self->phone.drift = 0.0001;
    run_contest(self, PT_EFFORT_NORMAL);
    const pt_phase_winner *best = self->contest.best;
    assert_string_equal(best[PT_PREFILL].arm->config.backend.device, "GPU");
    assert_string_equal(best[PT_DECODE].arm->config.backend.build, "");
    assert_ptr_equal(self->contest.winner, best[PT_DECODE].arm);
    assert_float_equal(best[PT_PREFILL].watts,
                       1 + 0.5 * (double)best[PT_PREFILL].arm->config.prefill.threads, 1e-6);
    assert_float_equal(best[PT_DECODE].endurance.seconds, 20.5, 0.5);
    assert_float_equal(best[PT_DECODE].endurance.rate, 20, 1);
}

static double equal(const pt_config *config, pt_phase phase) {
    (void)config;
    (void)phase;
    return 1;
}

static void noise_and_drift_seldom_unseat_the_native_engine(void **state) {
    size_t unseated = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        world *self = another_world(state);
        self->share = equal;
        self->phone.random = (pt_random){seed};
        self->phone.noise = 0.05;
        self->phone.drift = 0.003;
        run_contest(self, PT_EFFORT_NORMAL);
        unseated += self->contest.winner->config.backend.build[0] != '\0';
    }
    assert_in_range(unseated, 0, 2);
}

static double fast_gpu(const pt_config *config, pt_phase phase) {
    (void)phase;
    return config->backend.layers == PT_ALL_LAYERS ? 3 : 0.5;
}

static bool any_gpu(const pt_config *config) {
    return config->backend.device[0];
}

static void a_fast_wrong_device_is_rejected(void **state) {
    world *self = *state;
    self->share = fast_gpu;
    self->is_wrong = any_gpu;
    run_contest(self, PT_EFFORT_NORMAL);
    assert_string_equal(self->contest.winner->config.backend.build, "");
    assert_non_null(strstr(pt_contest_rejection(&self->contest, &on_gpu), "wrong answers"));
}

// A sample takes four trials, so these are crashes in the races and in the sustained runs.
static void a_device_that_crashes_late_neither_wins_nor_ends_the_tune(void **state) {
    static const size_t lives[] = {3, 10, 17, 60, 150};
    for (size_t i = 0; i < PT_COUNT(lives); i++) {
        world *self = another_world(state);
        self->share = fast_gpu;
        self->gpu_lasts = lives[i];
        run_contest(self, PT_EFFORT_NORMAL);
        assert_string_equal(self->contest.winner->config.backend.build, "");
        for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
            assert_ptr_equal(self->contest.best[phase].arm, self->contest.winner);
        assert_string_equal(pt_contest_rejection(&self->contest, &on_gpu), "crashed");
    }
}

static void compiling_shaders_is_not_slowness(void **state) {
    world *self = *state;
    self->share = fast_gpu;
    self->compile_seconds = 45;
    run_contest(self, PT_EFFORT_QUICK);
    assert_string_equal(self->contest.winner->config.backend.device, "GPU");
}

static bool flash_on_gpu(const pt_config *config) {
    return config->backend.device[0] && config->backend.flash_attention;
}

static void a_device_may_win_without_its_broken_flash_attention(void **state) {
    world *self = *state;
    self->share = fast_gpu;
    self->is_wrong = flash_on_gpu;
    run_contest(self, PT_EFFORT_NORMAL);
    const pt_backend *winner = &self->contest.winner->config.backend;
    assert_int_equal(winner->layers, PT_ALL_LAYERS);
    assert_false(winner->flash_attention);
    assert_string_equal(pt_contest_rejection(&self->contest, &on_gpu), "");
}

static double crawling_gpu(const pt_config *config, pt_phase phase) {
    (void)phase;
    return config->backend.device[0] ? 0.01 : 0.5;
}

static void a_quick_contest_stops_a_hopeless_device_and_starts_few_children(void **state) {
    world *self = *state;
    self->share = crawling_gpu;
    run_contest(self, PT_EFFORT_QUICK);
    assert_non_null(strstr(pt_contest_rejection(&self->contest, &on_gpu), "too slow"));
    assert_int_equal(self->starts, 5); // Two checks, two samples on the CPU, and the stopped one.
    assert_int_equal(self->findings.outcome, self->search.outcome);
}

enum { VOCABULARY = 4096, TOLD = 256 };

static void draw_logits(float *logits, pt_random *random, const float *base, double size) {
    for (size_t i = 0; i < VOCABULARY; i++)
        logits[i] = (base ? base[i] : 0) +
                    (float)(size * (pt_random_unit(random) + pt_random_unit(random) - 1));
}

// As the llama.cpp engine does: all but the likeliest share what is left.
static void flatten_tail(float *logits) {
    double sorted[VOCABULARY];
    for (size_t i = 0; i < VOCABULARY; i++)
        sorted[i] = logits[i];
    double least = pt_quantile(sorted, VOCABULARY, 1 - (double)TOLD / VOCABULARY);
    double rest = 0;
    for (size_t i = 0; i < VOCABULARY; i++)
        rest += logits[i] < least ? exp((double)logits[i]) : 0;
    for (size_t i = 0; i < VOCABULARY; i++)
        logits[i] = logits[i] < least ? (float)log(rest / (VOCABULARY - TOLD)) : logits[i];
}

// A stand-in's answers are nearly flat, and a trained model's are sharp.
static void the_likeliest_tokens_tell_right_from_wrong(void **state) {
    (void)state;
    static float reference[VOCABULARY];
    static float right[VOCABULARY];
    static float wrong[VOCABULARY];
    pt_random random = {7};
    for (unsigned sharpness = 2; sharpness <= 32; sharpness *= 2) {
        draw_logits(reference, &random, NULL, sharpness);
        draw_logits(right, &random, reference, 0.3);
        draw_logits(wrong, &random, NULL, sharpness);
        flatten_tail(right);
        flatten_tail(wrong);
        for (int pass = 0; pass < 2; pass++, flatten_tail(reference)) {
            assert_float_equal(pt_divergence_at_top(reference, reference, VOCABULARY), 0, 1e-12);
            assert_true(pt_divergence_at_top(reference, right, VOCABULARY) < PT_MAX_DIVERGENCE / 2);
            assert_true(pt_divergence_at_top(reference, wrong, VOCABULARY) > PT_MAX_DIVERGENCE * 5);
        }
    }
}

#define IN_A_WORLD(test) cmocka_unit_test_setup_teardown(test, make_world, free_world)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_A_WORLD(every_lever_reaches_its_best),
        IN_A_WORLD(each_phase_has_its_own_winner),
        IN_A_WORLD(noise_and_drift_seldom_unseat_the_native_engine),
        IN_A_WORLD(a_fast_wrong_device_is_rejected),
        IN_A_WORLD(a_device_that_crashes_late_neither_wins_nor_ends_the_tune),
        IN_A_WORLD(compiling_shaders_is_not_slowness),
        IN_A_WORLD(a_device_may_win_without_its_broken_flash_attention),
        IN_A_WORLD(a_quick_contest_stops_a_hopeless_device_and_starts_few_children),
        cmocka_unit_test(the_likeliest_tokens_tell_right_from_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
