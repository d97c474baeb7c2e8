#include "phone/builds.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "phone/transfer.h"

#define PROGRAM "llama-bench"
#define VENDOR_LIBRARIES "/vendor/lib64" // Where OpenCL's and the NPU's drivers are.

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool pt_phone_build_find(pt_phone_build *build, const char *text, pt_error *error) {
    static const char *const places[] = {"", "/" PROGRAM, "/bin/" PROGRAM};
    *build = (pt_phone_build){0};
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (length && text[length] && strchr("._-+", text[length])))
        length++;
    if (length == 0 || length >= sizeof build->name || text[length] != '=' || !text[length + 1])
        return PT_FAIL(
            error, "expected NAME=PATH with a name of up to %zu letters, digits and ._-+, not '%s'",
            sizeof build->name - 1, text);
    memcpy(build->name, text, length);
    const char *path = text + length + 1;
    for (size_t i = 0; i < PT_COUNT(places); i++) {
        pt_path place = pt_system_format("%s%s", path, places[i]);
        if (is_file(place.text) && realpath(place.text, build->program.text))
            return true;
    }
    return PT_FAIL(error, "%s is neither a file nor a folder with " PROGRAM " in it or in its bin",
                   path);
}

static pt_path remote_folder(const pt_phone_build *build) {
    return pt_system_format(PT_PHONE_FOLDER "/builds/%s", build->name);
}

static bool is_library(const char *name) {
    const char *suffix = strstr(name, ".so");
    return suffix && (suffix[3] == '\0' || suffix[3] == '.');
}

// `files` maps each name on the phone to its path here. A name that it has already stays.
static void list_libraries(json_t *files, const char *folder) {
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pt_path path = pt_system_format("%s/%s", folder, entry->d_name);
        if (is_library(entry->d_name) && is_file(path.text) &&
            !json_object_get(files, entry->d_name))
            json_object_set_new_nocheck(files, entry->d_name, json_string_nocheck(path.text));
    }
    closedir(entries);
}

// CMake leaves the libraries beside the program, and installs them in lib beside its bin.
static json_t *list_files(const pt_phone_build *build) {
    json_t *files = json_object();
    json_object_set_new(files, PROGRAM, json_string_nocheck(build->program.text));
    pt_path folder = build->program;
    *strrchr(folder.text, '/') = '\0';
    list_libraries(files, folder.text);
    if (strcmp(pt_last_part(folder.text), "bin") == 0)
        list_libraries(files, pt_system_format("%s/../lib", folder.text).text);
    return files;
}

// ggml loads every backend that it finds, so one left from an earlier build would be measured.
static bool remove_others(pt_adb *adb, const char *folder, const json_t *files,
                          const pt_progress *progress, pt_error *error) {
    char *listing = pt_adb_ask(adb, PT_WORDS("ls", "-1", folder), progress, error);
    bool removed = listing != NULL;
    for (char *cursor = listing; removed && cursor;) {
        const char *name = strsep(&cursor, "\n");
        if (is_library(name) && !strchr(name, '/') && !json_object_get(files, name))
            removed =
                pt_adb_do(adb, PT_WORDS("rm", "-f", pt_system_format("%s/%s", folder, name).text),
                          progress, error);
    }
    free(listing);
    return removed;
}

static bool push(const pt_phone_build *build, const pt_notes *notes, const pt_progress *progress,
                 pt_error *error) {
    pt_path folder = remote_folder(build);
    json_t *files = pt_json_made(list_files(build), error);
    bool pushed = files && remove_others(build->adb, folder.text, files, progress, error);
    const char *name;
    json_t *path;
    json_object_foreach(files, name, path) {
        pt_path remote = pt_system_format("%s/%s", folder.text, name);
        pushed =
            pushed && (strcmp(name, PROGRAM) == 0 ? pt_phone_update_program : pt_phone_update)(
                          build->adb, json_string_value(path), remote.text, notes, progress, error);
    }
    json_decref(files);
    return pushed;
}

static bool run_on_phone(void *context, const char *const *arguments, const pt_progress *progress,
                         pt_process_result *result, pt_error *error) {
    pt_phone_build *build = context;
    pt_path folder = remote_folder(build);
    pt_path libraries = pt_system_format("LD_LIBRARY_PATH=%s:" VENDOR_LIBRARIES, folder.text);
    pt_path npu_libraries = pt_system_format("ADSP_LIBRARY_PATH=%s", folder.text);
    const pt_launch launch = {.arguments = arguments,
                              .folder = folder.text,
                              .added = PT_WORDS(libraries.text, npu_libraries.text)};
    if (!pt_adb_launch(build->adb, &launch, PT_ADB_LENGTHY, progress, result, error))
        return false;
    build->hit_illegal_instruction |= result->status == 128 + SIGILL;
    return true;
}

static pt_peer_test test_for(const pt_phone_build *build, const pt_rung_task *task) {
    return (pt_peer_test){.model = build->model,
                          .trial = task->trial,
                          .threads = task->threads,
                          .warm_up = true,
                          .offload = true};
}

static bool measure(const pt_rung *rung, const pt_rung_task *task, const pt_progress *progress,
                    pt_rung_sample *sample, pt_error *error) {
    const pt_phone_build *build = rung->context;
    pt_peer_test test = test_for(build, task);
    pt_peer_outcome outcome = {.settings =
                                   build->best[task->trial.prefill ? PT_PREFILL : PT_DECODE]};
    const pt_peer_result *ran = &outcome.last;
    if (!pt_peer_measure(&build->peer, &test, outcome.settings, progress, &outcome.last, error))
        return false;
    sample->rate = ran->rate;
    // A build whose driver finds no device runs on the processor.
    if (ran->gpus[0])
        snprintf(sample->offload, sizeof sample->offload, "all layers on %s", ran->backends);
    sample->settings = pt_peer_outcome_json(&build->peer, &outcome);
    json_object_del(sample->settings, "program");
    json_object_update_new(sample->settings,
                           json_pack("{sI so so}", "n_threads", (json_int_t)task->threads,
                                     "backends", pt_json_text(ran->backends), "gpu_info",
                                     pt_json_text(ran->gpus)));
    return pt_json_made(sample->settings, error) != NULL;
}

static bool try_out(pt_phone_build *build, const pt_ladder_method *method,
                    const pt_progress *progress, pt_error *error) {
    if (!pt_peer_open_on(&build->peer, (pt_peer_host){run_on_phone, build}, "./" PROGRAM, progress,
                         error))
        return false;
    for (pt_phase phase = 0; phase < PT_PHASE_COUNT; phase++) {
        pt_rung_task task = {pt_ladder_trial(method, phase), method->threads[0]};
        pt_peer_test test = test_for(build, &task);
        if (task.trial.prefill + task.trial.decode > 0 &&
            !pt_peer_find_best(&build->peer, &test, progress, &build->best[phase], error))
            return false;
    }
    return true;
}

bool pt_add_build_rung(pt_ladder *ladder, pt_phone_build *build, const char *model,
                       const pt_progress *progress, pt_error *error) {
    build->adb = ladder->adb;
    build->model = model;
    if (!push(build, ladder->notes, progress, error))
        return false;
    pt_rung *rung = &ladder->rungs[ladder->rung_count++];
    *rung = (pt_rung){.engine = "llama.cpp", .measure = measure, .context = build};
    snprintf(rung->name, sizeof rung->name, "llama.cpp %s", build->name);
    pt_path task = pt_system_format("finding the best settings of %s", rung->name);
    bool runs = try_out(build, &ladder->method, PT_SUBTASK(progress, task.text, 0), error);
    if (ladder->adb->lost || (!runs && error->cancelled))
        return false;
    if (!runs && build->hit_illegal_instruction)
        pt_error_set(&rung->rejection, "this chip lacks its instructions");
    else if (!runs)
        rung->rejection = *error;
    return true;
}
