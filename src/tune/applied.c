#include "tune/applied.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "tune/plan.h"

typedef struct key_texts {
    pt_device_key device;
    pt_path path;
    char program[64];
} key_texts;

// Two builds of one version can want different settings, so the program is known by its bytes.
static pt_tuned_key make_key(const pt_setup *setup, key_texts *texts) {
    texts->device = pt_device_identify(&setup->device);
    if (!realpath(setup->model.path.text, texts->path.text))
        texts->path = setup->model.path;
    pt_mapping program;
    uint64_t hash = 0;
    if (pt_map_file(&program, "/proc/self/exe", &(pt_error){0})) {
        hash = XXH3_64bits(program.data, program.size);
        pt_unmap_file(&program);
    }
    snprintf(texts->program, sizeof texts->program, PT_VERSION "+%016" PRIx64, hash);
    return (pt_tuned_key){texts->device.text, setup->model.identity, texts->path.text,
                          texts->program};
}

// Whether a tune had all of `team` to choose from. One that ran in the background did not.
static bool has_measured(const pt_ranking *ranking, const pt_team *team) {
    for (size_t i = 0; i < ranking->count; i++)
        if (pt_cpu_set_contains(&ranking->teams[i].cpus, &team->cpus) &&
            ranking->teams[i].threads >= team->threads)
            return true;
    return false;
}

// Leaves `team` alone if none is allowed. True if it is the winner's.
static bool take_best_allowed(const pt_ranking *ranking, const pt_device *device, pt_team *team) {
    for (size_t i = 0; i < ranking->count; i++) {
        if (pt_cpu_set_contains(&device->allowed, &ranking->teams[i].cpus) &&
            ranking->teams[i].threads <= pt_device_usable_cpus(device)) {
            *team = ranking->teams[i];
            return i == 0;
        }
    }
    return false;
}

// The config is still the default, whose cores stand in for those that are not allowed.
static void take_llamacpp(pt_setup *setup, const pt_tuned *tuned) {
    const pt_config *winner = &tuned->llamacpp;
    pt_config *measured = &setup->measured;
    *measured = setup->config;
    measured->backend = winner->backend;
    measured->kv_type = winner->kv_type;
    take_best_allowed(&(pt_ranking){{winner->prefill}, 1}, &setup->device, &measured->prefill);
    take_best_allowed(&(pt_ranking){{winner->decode}, 1}, &setup->device, &measured->decode);
    snprintf(setup->measured_version, sizeof setup->measured_version, "%s", tuned->build_version);
}

void pt_applied_adapt(pt_setup *setup, const pt_tuned *tuned, pt_tuned_match match) {
    const pt_device *device = &setup->device;
    pt_config *config = &setup->config;
    if (!pt_tier_runs_on(tuned->tier, device->features)) {
        pt_error_set(&setup->set_aside, "this processor cannot run the %s kernels; tune again",
                     pt_tier_name(tuned->tier));
        return;
    }
    // A backend's answers were checked with these weights on this device, and no others.
    if (tuned->llamacpp.backend.build[0] && !match.other_model && !match.other_device)
        take_llamacpp(setup, tuned);
    setup->tuned = true;
    if (!match.other_model && !match.other_device)
        setup->tuned_rate = tuned->decode_rate;
    config->tier = tuned->tier;
    config->batch = tuned->batch;
    // Whether the 8-bit cache gives right answers depends on the weights.
    if (!match.other_model)
        config->kv_type = tuned->kv_type;
    bool has_new_cores = !has_measured(&tuned->prefill, &config->prefill);
    setup->changed = match.other_model     ? "model"
                     : match.other_device  ? "device"
                     : has_new_cores       ? "set of allowed cores"
                     : match.other_program ? "program"
                                           : NULL;
    // Another chip numbers its cores otherwise, and those that were never measured may be the best.
    if (match.other_device || has_new_cores)
        return;
    bool has_prefill_cores = take_best_allowed(&tuned->prefill, device, &config->prefill);
    bool has_decode_cores = take_best_allowed(&tuned->decode, device, &config->decode);
    setup->cores_taken = !has_prefill_cores || !has_decode_cores;
}

bool pt_applied_load(pt_setup *setup, pt_error *error) {
    if (!pt_database_exists(setup->folders.data.text))
        return true;
    pt_database database;
    if (!pt_database_open(&database, setup->folders.data.text, error))
        return false;
    key_texts texts;
    const pt_tuned_key key = make_key(setup, &texts);
    pt_tuned tuned;
    pt_tuned_match match;
    if (pt_tuned_load(&database, &key, &tuned, &match, &setup->set_aside) && match.found)
        pt_applied_adapt(setup, &tuned, match);
    pt_database_close(&database);
    return true;
}

bool pt_applied_save(const pt_setup *setup, const pt_database *database, const char *goal,
                     const pt_tuned *tuned, pt_error *error) {
    key_texts texts;
    const pt_tuned_key key = make_key(setup, &texts);
    return pt_tuned_save(database, &key, goal, tuned, error);
}

static json_t *read_history(const pt_tuned_key *key, bool undo, pt_error *error) {
    pt_database database;
    if (!pt_database_open_usual(&database, error))
        return NULL;
    json_t *rows = NULL;
    if (!undo || pt_tuned_undo(&database, key, error))
        rows = pt_tuned_history(&database, key, error);
    pt_database_close(&database);
    return rows;
}

json_t *pt_applied_history(const char *name, bool undo, const pt_progress *progress,
                           pt_error *error) {
    if (!name)
        return read_history(NULL, undo, error);
    pt_setup setup;
    if (!pt_model_file_find(&setup.model, name, progress, error) ||
        !pt_device_detect(&setup.device, NULL, error))
        return NULL;
    key_texts texts;
    const pt_tuned_key key = make_key(&setup, &texts);
    return read_history(&key, undo, error);
}
