#include "support/simulation.h"

#include <math.h>

#include "support/check.h"
#include "support/phone.h"

simulation quiet_phone(void) {
    pt_device device = phone_allowing("0-7");
    return (simulation){.plan = pt_plan_for(&device),
                        .conditions = {{PT_SUPPLY_UNKNOWN, NAN, NAN, NAN, PT_HEAT_UNKNOWN},
                                       {NAN, "there is no gauge"},
                                       device.allowed}};
}

static bool check(void *context, const pt_config *config, const pt_progress *progress,
                  pt_check *result, pt_error *error) {
    (void)progress;
    const simulation *phone = context;
    *result = (pt_check){.divergence = phone->tier_divergence[config->tier] +
                                       (config->kv_type == PT_KV_Q8 ? phone->q8_divergence : 0)};
    return !(phone->failing_tiers >> config->tier & 1) || PT_FAIL(error, "out of memory");
}

static double normal(pt_random *random) {
    double radius = sqrt(-2 * log(1 - pt_random_unit(random)));
    return radius * cos(2 * M_PI * pt_random_unit(random));
}

static void begin_trial(simulation *phone, const pt_config *config) {
    double trial = (double)++phone->trials;
    double hot = phone->throttle_at ? fmax(trial - (double)phone->throttle_at, 0) : 0;
    phone->slowdown = pow(1 + phone->drift, trial);
    phone->slowdown /= 1 - (1 - exp(-hot / 10)) * (0.25 + 0.05 * sin(hot / 7));
    if (pt_random_unit(&phone->random) < phone->outliers)
        phone->slowdown *= 1.5 + 1.5 * pt_random_unit(&phone->random);
    if (phone->trial_noise > 0)
        phone->slowdown *= exp(phone->trial_noise * normal(&phone->random));
    phone->config = *config;
    phone->busy_seconds = 0;
    if (phone->on_trial)
        phone->on_trial(phone);
}

static double token_seconds(simulation *phone, pt_phase phase, bool deep) {
    const pt_config *config = &phone->config;
    double speed =
        phone->speed ? phone->speed(phone, config, phase, deep) : (phase == PT_PREFILL ? 200 : 20);
    if (config->tier == PT_TIER_PORTABLE)
        speed /= 30;
    const pt_team *team = phase == PT_PREFILL ? &config->prefill : &config->decode;
    phone->watts = 1 + phone->watts_a_thread[phase] * (double)team->threads;
    return phone->slowdown * exp(phone->noise * normal(&phone->random)) / speed;
}

// Whatever runs first on a config is its warm-up, and ten times slower.
static bool measure(void *context, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    simulation *phone = context;
    assert_true(trial->depth + trial->prefill + trial->decode <= config->context);
    bool cold = phone->busy_seconds == 0;
    if (cold)
        begin_trial(phone, config);
    pt_phase phase = trial->prefill ? PT_PREFILL : PT_DECODE;
    double each = token_seconds(phone, phase, trial->depth > 0) * (cold ? 10 : 1);
    *times = (pt_trial_times){.prefill_seconds = (double)trial->prefill * each};
    for (size_t i = 0; i < trial->decode; i++) {
        bool stutters = config->decode.threads == phone->stuttering_threads;
        double seconds = !stutters ? each : i % 8 == 7 ? each * 2.4 : each * 0.8;
        times->decode_seconds += seconds;
        if (trial->token_seconds)
            trial->token_seconds[i] = seconds;
    }
    phone->seconds += times->prefill_seconds + times->decode_seconds;
    phone->busy_seconds += times->prefill_seconds + times->decode_seconds;
    return pt_progress_report(progress, "trial", 0, error);
}

// The tuner reads the sensors between trials, so that is where a trial ends.
static pt_conditions sense(void *context) {
    simulation *phone = context;
    phone->busy_seconds = 0;
    return phone->conditions;
}

static double now(void *context) {
    return ((const simulation *)context)->seconds;
}

static void rest(void *context, double seconds) {
    simulation *phone = context;
    phone->seconds += seconds;
    phone->rested_seconds += seconds;
    phone->conditions.sensors.cpu_celsius -= phone->cooling * seconds;
    if (phone->on_pause)
        phone->on_pause(phone);
}

static pt_power_meter *start_meter(void *context) {
    ((simulation *)context)->watts = NAN;
    return NULL;
}

static pt_power stop_meter(void *context, pt_power_meter *meter) {
    (void)meter;
    const simulation *phone = context;
    return phone->conditions.power.unavailable ? phone->conditions.power
                                               : (pt_power){.watts = phone->watts};
}

static bool keep_going(void *context, const char *task, double fraction) {
    (void)task;
    const simulation *phone = context;
    assert_true(fraction >= 0 && fraction <= 1);
    return phone->cancel_at == 0 || phone->trials < phone->cancel_at;
}

bool try_search(simulation *phone, pt_effort effort, pt_goal goal, pt_search *search,
                pt_error *error) {
    phone->probe = (pt_probe){check, measure, phone, 4096, NULL};
    phone->surroundings = (pt_surroundings){sense, now, rest, start_meter, stop_meter, phone};
    *search = (pt_search){.plan = phone->plan, .effort = effort};
    if (!pt_rig_start(&search->rig, &phone->surroundings, goal, error))
        return false;
    search->rig.probe = &phone->probe;
    return pt_search_run(search, &(pt_progress){keep_going, phone}, error);
}

pt_search search_for(simulation *phone, pt_effort effort, pt_goal goal) {
    pt_search search;
    pt_error error;
    assert_succeeded(try_search(phone, effort, goal, &search, &error), &error);
    return search;
}
