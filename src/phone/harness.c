#include "phone/harness.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "lab/result_files.h"
#include "phone/handset.h"
#include "phone/kernel_rungs.h"
#include "phone/settings.h"
#include "phone/transfer.h"
#include "store/lock.h"

// A phone that is ours alone, with its settings as its owner left them.
typedef struct claim {
    pt_adb adb;
    pt_measuring_lock lock;
} claim;

typedef struct session {
    const pt_phone_request *request;
    const pt_notes *notes;
    const pt_progress *progress;
    pt_path program;
    pt_model_file model;
    pt_path remote_model;
    claim phone;
    pt_handset handset;
    pt_phone_app app;
    pt_kernel_site site;
    pt_ladder ladder;
    json_t *result;
    bool measured;
} session;

// By the phone's own serial number, which is the same over a cable and over Wi-Fi.
static bool lock_phone(claim *phone, const pt_progress *progress, pt_error *error) {
    pt_adb_answer own;
    if (!pt_adb_ask_briefly(&phone->adb, PT_WORDS("getprop", "ro.serialno"), progress, &own, error))
        return false;
    const char *serial = own.text[0] ? own.text : phone->adb.serial;
    pt_path name = pt_system_format("phone-%08x", (unsigned)XXH32(serial, strlen(serial), 0));
    if (pt_measuring_lock_take_named(&phone->lock, name.text, &pt_never_wait, error))
        return true;
    return error->cancelled ? PT_FAIL(error, "another palmtune is measuring this phone") : false;
}

// Release the lock even after a failure.
static bool claim_phone(claim *phone, const char *serial, bool *restored, const pt_notes *notes,
                        const pt_progress *progress, pt_error *error) {
    phone->lock.descriptor = -1;
    if (!pt_adb_find(&phone->adb, serial, progress, error) || !lock_phone(phone, progress, error) ||
        !pt_phone_settings_restore(&phone->adb, restored, error))
        return false;
    if (*restored)
        pt_note(notes, "restored the settings that an earlier run had left changed");
    return true;
}

bool pt_phone_tidy(const char *serial, bool remove_files, const pt_notes *notes,
                   const pt_progress *progress, pt_error *error) {
    claim phone;
    bool restored;
    bool tidied = claim_phone(&phone, serial, &restored, notes, progress, error) &&
                  (!remove_files ||
                   pt_adb_do(&phone.adb, PT_WORDS("rm", "-rf", PT_PHONE_FOLDER), progress, error));
    if (tidied && remove_files)
        pt_note(notes, "removed " PT_PHONE_FOLDER " from the phone");
    else if (tidied && !restored)
        pt_note(notes, "no setting was left changed");
    pt_measuring_lock_release(&phone.lock);
    return tidied;
}

static bool check_file(const char *path, pt_error *error) {
    pt_mapping file;
    if (!pt_map_file(&file, path, error))
        return false;
    pt_unmap_file(&file);
    return true;
}

// This program is build/PRESET/palmtune.
static bool find_program(pt_path *program, const char *given, pt_error *error) {
    if (given)
        return pt_path_format(program, error, "%s", given) && check_file(given, error);
    pt_path self;
    if (realpath("/proc/self/exe", self.text)) {
        *strrchr(self.text, '/') = '\0';
        if (realpath(pt_system_format("%s/../android/palmtune", self.text).text, program->text))
            return true;
    }
    return PT_FAIL(error,
                   "the phone's palmtune is not built: run scripts/android, or name one with "
                   "--program");
}

// So that it does not fail after an hour of measuring.
static bool make_results_folder(const char *folder, pt_error *error) {
    return (*folder || PT_FAIL(error, "the folder's name is empty")) &&
           pt_make_folders(folder, error) &&
           (access(folder, W_OK | X_OK) == 0 || PT_FAIL_ERRNO(error, "cannot write in %s", folder));
}

static bool check_battery(session *run, pt_error *error) {
    pt_phone_conditions conditions;
    return pt_phone_conditions_read(&run->phone.adb, run->progress, &conditions, error) &&
           pt_phone_check_battery(&conditions, run->request->method.battery_floor, error);
}

static void add_threads(pt_ladder_method *method, size_t threads) {
    for (size_t i = 0; i < method->thread_count; i++)
        if (method->threads[i] == threads)
            return;
    if (threads)
        method->threads[method->thread_count++] = threads;
}

// llama.cpp is often at its best on fewer than all cores, and must be compared at its best.
static bool choose_threads(pt_ladder_method *method, const pt_device *device, pt_error *error) {
    const pt_ladder_method asked = *method;
    method->thread_count = 0;
    for (size_t i = 0; i < asked.thread_count; i++) {
        if (asked.threads[i] > pt_device_usable_cpus(device))
            return PT_FAIL(error, "%zu threads are more than the phone's %zu cores",
                           asked.threads[i], pt_device_usable_cpus(device));
        add_threads(method, asked.threads[i]);
    }
    if (asked.thread_count == 0) {
        pt_config config = pt_default_config(device);
        add_threads(method, config.decode.threads);
        add_threads(method, config.prefill.threads * 3 / 4);
        add_threads(method, config.prefill.threads);
    }
    return true;
}

// llama-bench splits a path at its commas.
static bool push_model(session *run, pt_error *error) {
    const char *local = run->model.path.text;
    run->remote_model = pt_system_format(PT_PHONE_FOLDER "/models/%s", pt_last_part(local));
    for (char *comma; (comma = strchr(run->remote_model.text, ','));)
        *comma = '_';
    return pt_phone_update(&run->phone.adb, local, run->remote_model.text, run->notes,
                           run->progress, error);
}

static bool prepare(session *run, pt_error *error) {
    const pt_phone_request *request = run->request;
    pt_adb *adb = &run->phone.adb;
    run->ladder = (pt_ladder){.adb = adb, .method = request->method, .notes = run->notes};
    if (!check_battery(run, error) || !make_results_folder(request->folder, error) ||
        !pt_model_file_find(&run->model, request->model, run->progress, error))
        return false;
    if (run->model.stand_in)
        pt_note(run->notes, PT_STAND_IN_NOTE, request->model);
    return pt_phone_update_program(adb, run->program.text, PT_PHONE_PROGRAM, run->notes,
                                   run->progress, error) &&
           pt_handset_detect(&run->handset, adb, run->progress, error) &&
           choose_threads(&run->ladder.method, &run->handset.device, error) &&
           (request->in_app || push_model(run, error)) &&
           (!request->apk ||
            pt_phone_app_install(adb, request->apk, run->notes, run->progress, error));
}

static bool set_up_rungs(session *run, pt_error *error) {
    const pt_phone_request *request = run->request;
    run->site = (pt_kernel_site){&run->phone.adb, run->remote_model.text,
                                 request->in_app ? &run->app : NULL};
    pt_add_kernel_rungs(&run->ladder, &run->handset.device, &run->site);
    if (request->in_app)
        return pt_phone_app_open(&run->app, &run->phone.adb, &run->model, run->notes, run->progress,
                                 error);
    for (size_t i = 0; i < request->build_count; i++)
        if (!pt_add_build_rung(&run->ladder, &request->builds[i], run->remote_model.text,
                               run->progress, error))
            return false;
    return true;
}

// Takes over `settings`.
static json_t *create_result(const session *run, json_t *settings) {
    const pt_ladder_method *method = &run->ladder.method;
    bool in_app = run->request->in_app;
    json_t *result = pt_result_create("phone", &run->handset.device, &run->model);
    pt_handset_describe(&run->handset, json_object_get(result, "device"));
    json_object_update_new(
        result, json_pack("{ss sb sb so sI sI sI}", "program",
                          in_app ? "palmtune " PT_VERSION " in the app"
                                 : "palmtune " PT_VERSION " in adb shell",
                          "foreground", in_app, "wireless_adb", run->phone.adb.wireless,
                          "phone_settings", settings, "repeats", (json_int_t)method->repeats,
                          "cooldown_seconds", (json_int_t)method->cooldown_seconds, "battery_floor",
                          (json_int_t)method->battery_floor));
    return result;
}

static bool climb(session *run, pt_error *error) {
    json_t *settings = pt_phone_settings_hold(&run->phone.adb, run->notes, error);
    if (!settings)
        return false;
    run->result = pt_json_made(create_result(run, settings), error);
    return run->result && set_up_rungs(run, error) &&
           pt_ladder_climb(&run->ladder, run->result, &run->measured, run->progress, error);
}

// A second failure must not hide the first, so it is only noted.
static bool also(bool so_far, bool done, const pt_error *failure, const pt_notes *notes,
                 pt_error *error) {
    if (!done && so_far)
        *error = *failure;
    else if (!done)
        pt_note(notes, "%s", failure->message);
    return so_far && done;
}

static bool leave(session *run, pt_error *error) {
    run->phone.adb.lost = false; // It may be back.
    pt_phone_app_close(&run->app);
    bool changed;
    if (pt_phone_settings_restore(&run->phone.adb, &changed, error))
        return true;
    if (run->phone.adb.lost)
        pt_error_set(error, "the phone's settings are still changed: connect it and run 'palmtune "
                            "phone restore'");
    return false;
}

static bool store(pt_phone_outcome *outcome, pt_error *error) {
    pt_database database;
    pt_result_entry entry;
    if (!pt_database_open_usual(&database, error))
        return false;
    bool stored = pt_results_add(&database, outcome->result, &entry, error);
    outcome->number = stored ? entry.number : 0;
    pt_database_close(&database);
    return stored;
}

// Two phones of a kind that start together would share a name, so the second gets its number too.
static bool write_file(pt_phone_outcome *outcome, const char *folder, pt_error *error) {
    pt_path file =
        pt_system_format("%s/%s", folder, pt_result_file_name_of(outcome->result, 0).text);
    bool taken = access(file.text, F_OK) == 0;
    if (!pt_result_write(outcome->result, taken ? outcome->number : 0, folder, &file, error))
        return false;
    outcome->file = file;
    return true;
}

// Both places are tried, so that either keeps the result if the other cannot.
static bool keep(const session *run, bool finished, pt_phone_outcome *outcome, pt_error *error) {
    outcome->result = json_incref(run->result);
    json_object_set_new(run->result, "finished", json_boolean(finished));
    pt_result_drop_folders(run->result);
    pt_error failure = {0};
    bool kept = also(finished, store(outcome, &failure), &failure, run->notes, error);
    return also(kept, write_file(outcome, run->request->folder, &failure), &failure, run->notes,
                error);
}

static bool measure(session *run, pt_phone_outcome *outcome, pt_error *error) {
    bool restored;
    if (!claim_phone(&run->phone, run->request->serial, &restored, run->notes, run->progress,
                     error) ||
        !prepare(run, error))
        return false;
    bool done = climb(run, error);
    if (run->measured)
        done = keep(run, done, outcome, error);
    pt_error failure = {0};
    return also(done, leave(run, &failure), &failure, run->notes, error);
}

bool pt_phone_measure(const pt_phone_request *request, const pt_notes *notes,
                      const pt_progress *progress, pt_phone_outcome *outcome, pt_error *error) {
    *outcome = (pt_phone_outcome){0};
    session *run = pt_allocate(1, sizeof *run, error);
    if (!run)
        return false;
    run->request = request;
    run->notes = notes;
    run->progress = progress;
    run->phone.lock.descriptor = -1;
    bool done = find_program(&run->program, request->program, error) &&
                (!request->apk || check_file(request->apk, error)) && measure(run, outcome, error);
    pt_measuring_lock_release(&run->phone.lock);
    json_decref(run->result);
    free(run);
    return done;
}
