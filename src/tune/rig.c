#include "tune/rig.h"

#include <math.h>

#include "base/numbers.h"
#include "tune/samples.h"

static const struct {
    const char *name;
    double soak_seconds; // Of untimed work before a sample, so that a config meets its own heat.
    double hold_seconds; // That a sample lasts at least. A battery's gauge is slow.
} goals[] = {
    [PT_GOAL_SPEED] = {"speed", 0, 0},
    [PT_GOAL_BATTERY] = {"battery", 0, 8},
    [PT_GOAL_STEADY] = {"steady", 4, 2},
};

static const double patience_seconds = 30; // For cores that were taken away.
static const double poll_seconds = 0.25;
static const double hopeless = 8;         // Times as long as the quickest sample.
static const double compile_seconds = 60; // That a device's first prompt may take in any case.

const char *pt_goal_name(pt_goal goal) {
    return goals[goal].name;
}

double pt_rig_now(const pt_rig *rig) {
    return rig->surroundings->now(rig->surroundings->context);
}

static bool check_power(pt_power power, pt_error *error) {
    return !power.unavailable ||
           PT_FAIL(error, "the battery goal ranks by measured power, which is unavailable: %s",
                   power.unavailable);
}

static bool permit(const pt_conditions *now, pt_goal goal, pt_error *error) {
    bool plugged_in = now->sensors.supply == PT_SUPPLY_PLUGGED_IN;
    if (!plugged_in && now->sensors.battery_percent < PT_BATTERY_FLOOR)
        return PT_FAIL(error,
                       "the battery is at %.0f%%, and tuning needs %d%% or a charger; models "
                       "still run without it",
                       now->sensors.battery_percent, PT_BATTERY_FLOOR);
    if (goal != PT_GOAL_BATTERY)
        return true;
    if (plugged_in)
        return PT_FAIL(error, "the battery goal measures what the battery gives: unplug the "
                              "charger or USB cable, and tune again");
    return check_power(now->power, error);
}

static bool sense(pt_rig *rig, pt_error *error) {
    rig->after = rig->surroundings->sense(rig->surroundings->context);
    rig->halted = !permit(&rig->after, rig->goal, error);
    return !rig->halted;
}

bool pt_rig_start(pt_rig *rig, const pt_surroundings *surroundings, pt_goal goal, pt_error *error) {
    *rig = (pt_rig){.surroundings = surroundings, .goal = goal};
    bool permitted = sense(rig, error);
    rig->before = rig->after;
    return permitted;
}

static bool wait_a_moment(pt_rig *rig, const char *task, double fraction,
                          const pt_progress *progress, pt_error *error) {
    if (!pt_progress_report(progress, task, fraction, error))
        return false;
    rig->surroundings->pause(rig->surroundings->context, poll_seconds);
    return sense(rig, error);
}

bool pt_rig_cool(pt_rig *rig, double most_seconds, const pt_progress *progress, pt_error *error) {
    while (rig->goal != PT_GOAL_STEADY && pt_sensors_are_hot(&rig->after.sensors)) {
        if (rig->cooling_seconds >= most_seconds) {
            rig->stayed_hot = true;
            break;
        }
        if (!wait_a_moment(rig, "waiting for the device to cool",
                           rig->cooling_seconds / most_seconds, progress, error))
            return false;
        rig->cooling_seconds += poll_seconds;
    }
    return true;
}

typedef struct stretch {
    size_t tokens;
    double seconds;
    pt_samples token_seconds; // Of the first tokens that were decoded.
} stretch;

// Repeats a trial of one phase for `seconds`, and at least once.
static bool repeat(const pt_rig *rig, const pt_config *config, pt_trial trial, double seconds,
                   const pt_progress *progress, stretch *done, pt_error *error) {
    *done = (stretch){0};
    pt_samples *each = &done->token_seconds;
    do {
        bool has_room = each->count + trial.decode <= PT_MAX_SAMPLES;
        trial.token_seconds = has_room ? each->values + each->count : NULL;
        pt_trial_times times;
        if (!rig->probe->measure(rig->probe->context, config, &trial, progress, &times, error))
            return false;
        each->count += has_room ? trial.decode : 0;
        done->tokens += trial.prefill + trial.decode;
        done->seconds += times.prefill_seconds + times.decode_seconds;
    } while (done->seconds < seconds);
    return true;
}

static bool sample_phase(pt_rig *rig, const pt_config *config, pt_trial trial,
                         const pt_progress *progress, pt_sample *sample, pt_error *error) {
    const pt_surroundings *around = rig->surroundings;
    double soak = goals[rig->goal].soak_seconds;
    stretch done;
    if (soak > 0 && !repeat(rig, config, trial, soak, progress, &done, error))
        return false;

    bool metered = rig->goal == PT_GOAL_BATTERY;
    pt_power_meter *meter = metered ? around->start_meter(around->context) : NULL;
    bool timed = repeat(rig, config, trial, goals[rig->goal].hold_seconds, progress, &done, error);
    pt_power power = metered ? around->stop_meter(around->context, meter) : (pt_power){0};
    if (!timed)
        return false;
    rig->halted = !check_power(power, error);

    double rate = (double)done.tokens / done.seconds;
    *sample = (pt_sample){.rate = rate, .merit = metered ? rate / power.watts : rate};
    if (rig->goal == PT_GOAL_STEADY && trial.decode) {
        sample->p95_ms = 1000 * pt_samples_quantile(&done.token_seconds, 0.95);
        sample->merit = sqrt(rate * 1000 / sample->p95_ms);
    }
    return !rig->halted;
}

typedef struct deadline {
    const pt_rig *rig;
    const pt_progress *outer;
    double began;
    double seconds;
    bool passed;
} deadline;

static deadline set_deadline(const pt_rig *rig, double least_seconds, const pt_progress *outer) {
    double most =
        fmax(least_seconds, fmax(rig->patience_seconds, hopeless * rig->quickest_seconds));
    return (deadline){rig, outer, pt_rig_now(rig), rig->patience_seconds > 0 ? most : INFINITY,
                      false};
}

static bool keep_deadline(void *context, const char *task, double fraction) {
    deadline *limit = context;
    if (!pt_progress_report(limit->outer, task, fraction, &(pt_error){0}))
        return false;
    limit->passed = pt_rig_now(limit->rig) > limit->began + limit->seconds;
    return !limit->passed;
}

// Follows a failure, which stays as it is unless the deadline caused it.
static bool blame_deadline(const deadline *limit, pt_error *error) {
    return limit->passed &&
           PT_FAIL(error, "too slow: stopped after %.0f s, where the quickest took %.1f s",
                   limit->seconds, limit->rig->quickest_seconds);
}

// The first prompt after a start also pages the weights in and compiles a device's shaders, so it
// is no part of a sample.
static bool start(const pt_rig *rig, const pt_config *config, const pt_trial *trial,
                  const pt_progress *progress, pt_error *error) {
    const pt_probe *probe = rig->probe;
    bool fresh = false;
    if (probe->start && !probe->start(probe->context, config, progress, &fresh, error))
        return false;
    const pt_trial prompt = {.depth = trial->depth, .prefill = trial->prefill};
    deadline limit = set_deadline(rig, config->backend.device[0] ? compile_seconds : 0, progress);
    return !fresh || !prompt.prefill ||
           repeat(rig, config, prompt, 0, &(pt_progress){keep_deadline, &limit}, &(stretch){0},
                  error) ||
           blame_deadline(&limit, error);
}

static bool warm_up(const pt_rig *rig, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_error *error) {
    const pt_trial token = {.depth = trial->depth, .decode = 1};
    return repeat(rig, config, token, 0, progress, &(stretch){0}, error);
}

static bool sample_phases(pt_rig *rig, const pt_config *config, const pt_trial *trial,
                          const pt_progress *progress, pt_sample *samples, pt_error *error) {
    const pt_trial prefill = {.depth = trial->depth, .prefill = trial->prefill};
    const pt_trial decode = {.depth = trial->depth, .decode = trial->decode};
    rig->trials++;
    if (!start(rig, config, trial, progress, error))
        return false;
    deadline limit = set_deadline(rig, 0, progress);
    const pt_progress *step = &(pt_progress){keep_deadline, &limit};
    if (warm_up(rig, config, trial, step, error) &&
        (!prefill.prefill ||
         sample_phase(rig, config, prefill, step, &samples[PT_PREFILL], error)) &&
        (!decode.decode || sample_phase(rig, config, decode, step, &samples[PT_DECODE], error))) {
        if (prefill.prefill && decode.decode)
            rig->quickest_seconds = fmin(rig->quickest_seconds, pt_rig_now(rig) - limit.began);
        return true;
    }
    return blame_deadline(&limit, error);
}

static bool has_same_cores(const pt_rig *rig) {
    return pt_cpu_set_equal(&rig->before.allowed, &rig->after.allowed);
}

static bool wait_for_cores(pt_rig *rig, const pt_progress *progress, pt_error *error) {
    for (double start = pt_rig_now(rig); !has_same_cores(rig);) {
        double fraction = (pt_rig_now(rig) - start) / patience_seconds;
        rig->halted = fraction >= 1;
        if (rig->halted)
            return PT_FAIL(error,
                           "the allowed cores changed from %s to %s; keep palmtune in the "
                           "foreground, and tune again",
                           pt_cpu_set_format(&rig->before.allowed).text,
                           pt_cpu_set_format(&rig->after.allowed).text);
        if (!wait_a_moment(rig, "waiting for the cores to come back", fraction, progress, error))
            return false;
    }
    return true;
}

bool pt_rig_sample(pt_rig *rig, const pt_config *config, const pt_trial *trial,
                   const pt_progress *progress, pt_sample samples[PT_PHASE_COUNT],
                   pt_error *error) {
    for (;; rig->discarded++) {
        if (!sense(rig, error) || !wait_for_cores(rig, progress, error) ||
            !sample_phases(rig, config, trial, progress, samples, error) || !sense(rig, error))
            return false;
        if (has_same_cores(rig))
            return true;
    }
}

static double median_of(const pt_samples *rates, size_t first, size_t count) {
    pt_samples copy = *rates;
    return pt_quantile(copy.values + first, count, 0.5);
}

bool pt_rig_sustain(pt_rig *rig, const pt_config *config, const pt_trial *trial, double seconds,
                    const pt_progress *progress, pt_endurance *endurance, pt_error *error) {
    const pt_surroundings *around = rig->surroundings;
    if (!start(rig, config, trial, progress, error) ||
        !warm_up(rig, config, trial, progress, error) || !sense(rig, error))
        return false;
    double celsius_before = pt_sensors_celsius(&rig->after.sensors);
    double began = pt_rig_now(rig);
    pt_samples rates = {0};
    pt_power_meter *meter = around->start_meter(around->context);
    stretch done;
    bool timed;
    do {
        timed = repeat(rig, config, *trial, 0, progress, &done, error);
        pt_samples_add(&rates, (double)done.tokens / done.seconds);
    } while (timed && rates.count < PT_MAX_SAMPLES && pt_rig_now(rig) - began < seconds);
    pt_power power = around->stop_meter(around->context, meter);
    if (!timed || !sense(rig, error))
        return false;
    size_t quarter = pt_divide_up(rates.count, 4);
    double rate = median_of(&rates, rates.count - quarter, quarter);
    *endurance = (pt_endurance){pt_rig_now(rig) - began,
                                rate,
                                rate / median_of(&rates, 0, quarter),
                                power.watts,
                                celsius_before,
                                pt_sensors_celsius(&rig->after.sensors)};
    return true;
}
