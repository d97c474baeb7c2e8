#include "phone/ladder.h"

#include <stdlib.h>

#include "store/result.h"
#include "tune/bench.h"

// A cooldown, then a sample of each test.
typedef struct turn {
    pt_phone_conditions before, after;
    pt_rung_sample samples[PT_PHASE_COUNT];
} turn;

// A rung at one thread count. It has a turn in each round.
typedef struct entry {
    const pt_rung *rung;
    size_t threads;
    pt_samples rates[PT_PHASE_COUNT];
    pt_rung_sample first[PT_PHASE_COUNT];
    json_t *turns; // The "before" and "after" of each.
    pt_error rejection;
} entry;

static bool cool_down(const pt_ladder *ladder, const pt_progress *progress,
                      pt_phone_conditions *conditions, pt_error *error) {
    const pt_ladder_method *method = &ladder->method;
    for (size_t rests = 1;; rests++) {
        if (!pt_progress_wait(progress, (double)method->cooldown_seconds, error) ||
            !pt_phone_conditions_read(ladder->adb, progress, conditions, error) ||
            !pt_phone_check_battery(conditions, method->battery_floor, error))
            return false;
        if (method->cooldown_seconds == 0 || !pt_sensors_are_hot(&conditions->sensors))
            return true;
        if (rests == PT_LONGEST_COOLDOWN) {
            pt_note(ladder->notes, "the phone is still hot after %zu seconds of rest",
                    rests * method->cooldown_seconds);
            return true;
        }
    }
}

static bool has_test(const pt_ladder *ladder, pt_phase phase) {
    pt_trial trial = pt_ladder_trial(&ladder->method, phase);
    return trial.prefill + trial.decode > 0;
}

// False only when the whole run must end.
static bool sample_tests(const pt_ladder *ladder, entry *runner, turn *taken,
                         const pt_progress *progress, pt_error *error) {
    const pt_rung *rung = runner->rung;
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        pt_rung_task task = {pt_ladder_trial(&ladder->method, phase), runner->threads};
        pt_rung_sample *sample = &taken->samples[phase];
        if (!has_test(ladder, phase) || rung->measure(rung, &task, progress, sample, error))
            continue;
        if (error->cancelled || ladder->adb->lost || sample->ends_run)
            return false;
        runner->rejection = *error;
        pt_note(ladder->notes, "dropping %s with -t %zu: %s", rung->name, runner->threads,
                error->message);
        break;
    }
    return true;
}

static bool check_screen(const pt_phone_conditions *conditions, pt_error *error) {
    return !conditions->screen_off ||
           PT_FAIL(error, "the phone's screen went off, which slows it: leave the phone unlocked");
}

static void keep(json_t *result, entry *runner, const turn *taken) {
    json_t *before = pt_sensors_json(&taken->before.sensors);
    json_t *after = pt_sensors_json(&taken->after.sensors);
    if (!pt_json_member(result, "before"))
        json_object_set(result, "before", before);
    json_object_set(result, "after", after);
    json_array_append_new(runner->turns, json_pack("{so so}", "before", before, "after", after));
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        const pt_rung_sample *sample = &taken->samples[phase];
        if (!sample->settings)
            continue;
        if (runner->rates[phase].count == 0) {
            runner->first[phase] = *sample;
            json_incref(sample->settings);
        }
        pt_samples_add(&runner->rates[phase], sample->rate);
    }
}

static bool take_turn(const pt_ladder *ladder, entry *runner, json_t *result,
                      const pt_progress *progress, pt_error *error) {
    turn taken = {0};
    bool counts = cool_down(ladder, progress, &taken.before, error) &&
                  check_screen(&taken.before, error) &&
                  sample_tests(ladder, runner, &taken, progress, error) &&
                  pt_phone_conditions_read(ladder->adb, progress, &taken.after, error) &&
                  check_screen(&taken.after, error);
    if (counts)
        keep(result, runner, &taken);
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++)
        json_decref(taken.samples[phase].settings);
    return counts;
}

static bool run_rounds(const pt_ladder *ladder, entry *entries, size_t count, json_t *result,
                       const pt_progress *progress, pt_error *error) {
    size_t turns = ladder->method.repeats * count;
    pt_note(ladder->notes, "taking %zu turns, each after a cooldown of %zu seconds", turns,
            ladder->method.cooldown_seconds);
    for (size_t i = 0; i < turns; i++) {
        entry *runner = &entries[pt_interleave(i / count, i % count, count)];
        pt_path task = pt_system_format("round %zu, %s with -t %zu", i / count + 1,
                                        runner->rung->name, runner->threads);
        if (!runner->rejection.message[0] &&
            !take_turn(ladder, runner, result,
                       PT_SUBTASK(progress, task.text, (double)i / (double)turns), error))
            return false;
    }
    return true;
}

static void add_rejected(json_t *result, const pt_rung *rung, json_t *settings, const char *why) {
    json_t *arm = pt_result_add_peer_arm(result, rung->name, rung->engine, NULL, settings);
    json_object_set_new(arm, "rejection", pt_json_text(why));
}

// A build's best settings differ from test to test, so each test gets an arm.
static void add_arm(const pt_ladder *ladder, json_t *result, const entry *runner, pt_phase phase) {
    const pt_rung_sample *first = &runner->first[phase];
    json_t *arm = pt_result_add_peer_arm(result, runner->rung->name, runner->rung->engine,
                                         first->offload[0] ? first->offload : "none",
                                         json_incref(first->settings));
    const json_t *last = json_array_get(runner->turns, json_array_size(runner->turns) - 1);
    json_object_set(arm, "before", json_object_get(json_array_get(runner->turns, 0), "before"));
    json_object_set(arm, "after", json_object_get(last, "after"));
    json_object_set(arm, "turns", runner->turns);
    if (runner->rejection.message[0])
        json_object_set_new(arm, "rejection", pt_json_text(runner->rejection.message));
    pt_trial trial = pt_ladder_trial(&ladder->method, phase);
    pt_result_add_test(arm, pt_bench_test_name(&trial).text, PT_UNIT_RATE,
                       runner->rates[phase].values, runner->rates[phase].count);
}

// Releases what the entry holds. Returns whether it has a speed that counts.
static bool hand_in(const pt_ladder *ladder, json_t *result, entry *runner) {
    bool measured = false;
    bool rejected = runner->rejection.message[0];
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        if (runner->rates[phase].count) {
            add_arm(ladder, result, runner, phase);
            measured = true;
        }
        json_decref(runner->first[phase].settings);
    }
    json_decref(runner->turns);
    if (rejected && !measured)
        add_rejected(result, runner->rung,
                     json_pack("{sI}", "n_threads", (json_int_t)runner->threads),
                     runner->rejection.message);
    return measured && !rejected;
}

bool pt_ladder_climb(const pt_ladder *ladder, json_t *result, bool *measured,
                     const pt_progress *progress, pt_error *error) {
    const pt_ladder_method *method = &ladder->method;
    entry *entries = pt_allocate(ladder->rung_count * method->thread_count, sizeof *entries, error);
    if (!entries)
        return false;
    const pt_rung *end = ladder->rungs + ladder->rung_count;
    size_t count = 0;
    for (const pt_rung *rung = ladder->rungs; rung < end; rung++) {
        if (rung->rejection.message[0])
            pt_note(ladder->notes, "skipping %s: %s", rung->name, rung->rejection.message);
        for (size_t i = 0; !rung->rejection.message[0] && i < method->thread_count; i++)
            entries[count++] =
                (entry){.rung = rung, .threads = method->threads[i], .turns = json_array()};
    }
    bool finished = run_rounds(ladder, entries, count, result, progress, error);
    for (size_t i = 0; i < count; i++)
        *measured |= hand_in(ladder, result, &entries[i]);
    free(entries);
    for (const pt_rung *rung = ladder->rungs; rung < end; rung++)
        if (rung->rejection.message[0])
            add_rejected(result, rung, json_object(), rung->rejection.message);
    return finished && (*measured || PT_FAIL(error, "nothing could be measured on the phone"));
}
