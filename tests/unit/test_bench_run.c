// A bench on a scripted engine and a made-up battery.
#include <math.h>
#include <unistd.h>

#include "engine/implementation.h"
#include "support/check.h"
#include "support/scratch.h"
#include "tune/bench.h"

#define BATTERY "sys/class/power_supply/battery/"

// Every tenth token takes 50 ms and the others 10, times `slowness`, which grows with each trial.
typedef struct scripted_engine {
    pt_engine engine;
    void **state;
    double slowness;
    double slowing;
    useconds_t real_time;
    int trials;
} scripted_engine;

static bool load(pt_engine *engine, const pt_progress *progress, pt_error *error) {
    (void)engine, (void)progress, (void)error;
    return true;
}

static bool measure(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                    pt_trial_times *times, pt_error *error) {
    (void)progress, (void)error;
    scripted_engine *self = (scripted_engine *)engine;
    if (!trial->token_seconds)
        return true;
    for (size_t i = 0; i < trial->decode; i++)
        times->decode_seconds += trial->token_seconds[i] = self->slowness * (i % 10 ? 0.01 : 0.05);
    self->slowness *= self->slowing;
    char current[16];
    snprintf(current, sizeof current, "%d", -1000000 - ++self->trials);
    put_scratch_file(self->state, BATTERY "current_now", current);
    usleep(self->real_time);
    return true;
}

static pt_bench_result run(void **state, scripted_engine engine, pt_bench bench) {
    put_scratch_file(state, BATTERY "capacity", "80");
    put_scratch_file(state, BATTERY "status", "Discharging");
    put_scratch_file(state, BATTERY "voltage_now", "4000000");
    put_scratch_file(state, BATTERY "current_now", "-100000");
    static const pt_engine_calls calls = {.load = load, .measure = measure};
    engine.engine = (pt_engine){.calls = &calls, .info.context = 100};
    engine.state = state;
    engine.slowness = 1;
    bench.engine = &engine.engine;
    bench.test = (pt_peer_test){.trial.decode = 100, .warm_up = true};
    bench.sensors_root = *state;
    pt_bench_result result;
    pt_error error;
    assert_succeeded(pt_bench_run(&bench, NULL, &result, &error), &error);
    return result;
}

static void assert_near(double value, double expected) {
    assert_true(fabs(value / expected - 1) < 1e-4);
}

static void latency_and_energy_cover_every_token(void **state) {
    pt_bench_result result = run(state, (scripted_engine){.slowing = 1, .real_time = 250000},
                                 (pt_bench){.repetitions = 6});
    assert_near(result.whole.p50_ms, 10);
    assert_near(result.whole.p95_ms, 50);
    assert_near(result.whole.power.watts, 4);
    assert_near(result.whole.tokens_per_joule, 100 / 1.4 / 4);
    assert_near(result.before.battery_percent, 80);
}

static void the_curve_follows_a_device_that_slows(void **state) {
    pt_bench_result result = run(state, (scripted_engine){.slowing = 1.03, .real_time = 5000},
                                 (pt_bench){.sustained_seconds = 1, .rest_seconds = 0.1});
    assert_in_range(result.window_count, 2, PT_SUSTAINED_WINDOWS);
    for (size_t i = 1; i < result.window_count; i++) {
        assert_true(result.windows[i].rate < result.windows[i - 1].rate);
        assert_true(result.windows[i].p50_ms > result.windows[i - 1].p50_ms);
    }
    const pt_stretch *last = &result.windows[result.window_count - 1];
    assert_true(last->ended >= 1 && result.recovered.ended >= last->ended + 0.1);
    assert_true(result.recovered.rate < last->rate && last->rate < result.whole.rate);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(latency_and_energy_cover_every_token),
        SCRATCH_TEST(the_curve_follows_a_device_that_slows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
