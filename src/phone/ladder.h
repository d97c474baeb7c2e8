// Timing contenders on a phone in rounds, with a cooldown before each turn.
#pragma once

#include "base/notes.h"
#include "engine/engine.h"
#include "phone/conditions.h"
#include "tune/plan.h"

enum { PT_MAX_BUILDS_ON_PHONE = 16, PT_MAX_THREAD_COUNTS = 16 };

// One sample of one test.
typedef struct pt_rung_task {
    pt_trial trial; // Prefill or decode, not both.
    size_t threads;
} pt_rung_task;

typedef struct pt_rung_sample {
    double rate;       // Tokens a second.
    json_t *settings;  // How it ran; set only on success. The ladder takes it over.
    char offload[400]; // What ran where; empty if all ran on the processor.
    bool ends_run;     // Set with a failure that would hit every rung.
} pt_rung_sample;

// A contender: a tier of our kernels, or a build of llama.cpp.
typedef struct pt_rung pt_rung;
struct pt_rung {
    char name[96];
    const char *engine;
    bool (*measure)(const pt_rung *rung, const pt_rung_task *task, const pt_progress *progress,
                    pt_rung_sample *sample, pt_error *error);
    void *context;
    pt_tier tier;       // For ours.
    pt_error rejection; // Why it does not run, if it has a message.
};

typedef struct pt_ladder_method {
    size_t prompt_tokens; // Either may be 0, for no such test.
    size_t generated_tokens;
    size_t threads[PT_MAX_THREAD_COUNTS];
    size_t thread_count;
    size_t repeats;
    size_t cooldown_seconds; // A hot phone gets up to PT_LONGEST_COOLDOWN times as long.
    size_t battery_floor;    // In percent.
} pt_ladder_method;

enum { PT_LONGEST_COOLDOWN = 6 };

// A trial of no tokens is a test that was not asked for.
static inline pt_trial pt_ladder_trial(const pt_ladder_method *method, pt_phase phase) {
    return phase == PT_PREFILL ? (pt_trial){.prefill = method->prompt_tokens}
                               : (pt_trial){.decode = method->generated_tokens};
}

typedef struct pt_ladder {
    pt_adb *adb;
    pt_ladder_method method;
    pt_rung rungs[PT_TIER_COUNT + PT_MAX_BUILDS_ON_PHONE];
    size_t rung_count;
    const pt_notes *notes;
} pt_ladder;

// Adds to `result` an arm for each rung, thread count and test, and sets its conditions. A rung
// that fails is rejected and the others go on. When the run ends early, the turns so far are still
// added. `measured` is set if any speed counts.
bool pt_ladder_climb(const pt_ladder *ladder, json_t *result, bool *measured,
                     const pt_progress *progress, pt_error *error);
