// A result: one measuring run as versioned JSON, which docs/results.md describes.
//
//     json_t *result = pt_result_create("bench", &device, &model);
//     json_t *arm = pt_result_add_arm(result, "dotprod", &config);
//     pt_result_add_test(arm, "pp512", PT_UNIT_RATE, rates.values, rates.count);
//     pt_result_set_conditions(result, before, after);
//     pt_results_add(&database, result, NULL, error);
//     json_decref(result);
//
// A writer may add members of its own to any object, such as "verdict" to the result or "rejection"
// to an arm.
#pragma once

#include "base/json.h"
#include "device/device.h"
#include "engine/config.h"
#include "store/model.h"

#define PT_RESULT_SCHEMA "palmtune.result.v1"

#define PT_RESULT_PRECISION JSON_REAL_PRECISION(9) // The flag that results are written with.

#define PT_UNIT_RATE "tokens/s"
#define PT_UNIT_EFFICIENCY "tokens/J"
#define PT_UNIT_TIME "ms"

// `kind` is the command that measured. The result has no arms yet, the present time and foreground
// state, and null for the conditions.
json_t *pt_result_create(const char *kind, const pt_device *device, const pt_model_file *model);

// Takes over both: objects such as {"battery_percent": 80, "battery_celsius": 31.5}, or NULL. They
// go on a result, or on an arm that has its own.
void pt_result_set_conditions(json_t *result, json_t *before, json_t *after);

// These return the new part, which its parent owns. Arms that share a name are one contender under
// several settings, such as a build at each thread count, and comparisons take the best of them.
json_t *pt_result_add_arm(json_t *result, const char *name, const pt_config *config);

// What such an arm has as its "settings".
json_t *pt_result_settings(const pt_config *config);

// An arm that has no config. `offload` is "none", or what ran where, or NULL if that is unknown. It
// takes over `settings`, an object.
json_t *pt_result_add_peer_arm(json_t *result, const char *name, const char *engine,
                               const char *offload, json_t *settings);

// `name` is spelled as llama-bench does where it can be: "pp512", "tg128 @ d4096". There may be at
// most PT_MAX_RESULT_SAMPLES samples, none negative; a test with none is left out.
json_t *pt_result_add_test(json_t *arm, const char *name, const char *unit, const double *samples,
                           size_t count);

enum { PT_MAX_RESULT_ARMS = 2000, PT_MAX_RESULT_TESTS = 200, PT_MAX_RESULT_SAMPLES = 200 };

// Whether it has every member that readers rely on.
bool pt_result_check(const json_t *result, pt_error *error);

// Cuts each absolute path in its texts down to the file's name, since folders name their user.
void pt_result_drop_folders(json_t *result);
