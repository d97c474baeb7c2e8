#include "tune/accelerators.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/shell.h"
#include "device/drivers.h"
#include "store/folders.h"
#include "store/settings.h"

#define MEASURED "measured"

// Another version of the build has to earn it again.
static pt_setting_text trial_setting(const pt_device *device, const pt_llamacpp_build *build,
                                     const char *accelerator) {
    pt_setting_text name;
    snprintf(name.text, sizeof name.text, "trial of %.64s with %.64s %.64s on %s", accelerator,
             build->name, build->version, pt_device_identify(device).text);
    return name;
}

bool pt_accelerator_note_trial(const char *folder, const pt_device *device,
                               const pt_llamacpp_build *build, const char *accelerator,
                               const char *rejection, pt_error *error) {
    return pt_setting_save_text(folder, trial_setting(device, build, accelerator).text,
                                rejection[0] ? rejection : MEASURED, error);
}

static json_t *describe_accelerator(const pt_llamacpp_build *build, const pt_accelerator *found,
                                    const char *trial) {
    bool rejected = trial[0] && strcmp(trial, MEASURED) != 0;
    const char *state = trial[0] ? MEASURED : "candidate";
    return json_pack("{so so ss so so ss so}", "name", pt_json_text(found->name), "build",
                     pt_json_text(build->name), "kind", pt_accelerator_kind_name(found->kind),
                     "description", pt_json_text(found->description), "memory_bytes",
                     pt_json_count(found->memory, found->memory), "state",
                     rejected ? "rejected" : state, "rejection",
                     pt_json_text(rejected ? trial : NULL));
}

static bool list_accelerators(json_t *list, const char *folder, const pt_device *device,
                              const pt_builds *builds, pt_error *error) {
    for (const pt_llamacpp_build *build = builds->builds; build < builds->builds + builds->count;
         build++) {
        for (size_t i = 0; i < build->device_count; i++) {
            pt_setting_text trial;
            if (!pt_setting_load_text(folder,
                                      trial_setting(device, build, build->devices[i].name).text,
                                      &trial, error))
                return false;
            json_array_append_new(list,
                                  describe_accelerator(build, &build->devices[i], trial.text));
        }
    }
    return true;
}

static json_t *describe_absence(pt_accelerator_kind kind, const char *cause, const char *reason) {
    return json_pack("{ss ss so}", "kind", pt_accelerator_kind_name(kind), "cause", cause, "reason",
                     pt_json_text(reason));
}

// What no build can cure comes first.
static json_t *explain_absence(pt_accelerator_kind kind, pt_drivers drivers, size_t builds) {
    if (kind == PT_ACCELERATOR_VULKAN && drivers.vulkan_version &&
        drivers.vulkan_version < PT_VULKAN_VERSION(1, 2))
        return describe_absence(
            kind, "old Vulkan",
            pt_system_format("the driver has Vulkan %s, and llama.cpp needs 1.2",
                             pt_vulkan_version_name(drivers.vulkan_version).text)
                .text);
    if (kind == PT_ACCELERATOR_HEXAGON && !drivers.has_compute_dsp)
        return describe_absence(kind, "no compute DSP",
                                "there is no compute-DSP library (" PT_COMPUTE_DSP_LIBRARY ")");
    if (!builds && pt_shell_is_open())
        return describe_absence(kind, "no build", PT_APP_IS_CPU_ONLY);
    return describe_absence(kind, "no build",
                            builds
                                ? "no build of llama.cpp here has that backend and finds its driver"
                                : "there is no build of llama.cpp for it");
}

static bool has_kind(const pt_builds *builds, pt_accelerator_kind kind) {
    for (size_t place = 0; place < builds->count; place++)
        for (size_t i = 0; i < builds->builds[place].device_count; i++)
            if (builds->builds[place].devices[i].kind == kind)
                return true;
    return false;
}

static json_t *list_missing(const pt_builds *builds, const pt_rpc_workers *workers,
                            pt_drivers drivers) {
    static const pt_accelerator_kind kinds[] = {PT_ACCELERATOR_VULKAN, PT_ACCELERATOR_OPENCL,
                                                PT_ACCELERATOR_HEXAGON};
    json_t *list = json_array();
    for (size_t i = 0; i < PT_COUNT(kinds); i++)
        if (!has_kind(builds, kinds[i]))
            json_array_append_new(list, explain_absence(kinds[i], drivers, builds->count));
    if (workers->text[0] && !has_kind(builds, PT_ACCELERATOR_RPC))
        json_array_append_new(list,
                              describe_absence(PT_ACCELERATOR_RPC, "unreached",
                                               builds->unreached.message[0]
                                                   ? builds->unreached.message
                                                   : "no build of llama.cpp reaches the workers"));
    return list;
}

json_t *pt_accelerators_report(const pt_device *device, const char *root,
                               const pt_progress *progress, pt_error *error) {
    pt_folders folders = {0};
    pt_rpc_workers workers = {""};
    const char *folder = folders.data.text;
    if (!root &&
        !(pt_folders_find(&folders, error) && pt_rpc_workers_load(folder, &workers, error)))
        return NULL;
    pt_builds *builds =
        pt_builds_survey(folder, root ? PT_CHOICE_NATIVE : "", &workers, progress, error);
    if (!builds)
        return NULL;
    json_t *report =
        json_pack("{so s[] so}", "builds", pt_builds_json(builds), "accelerators",
                  "missing_accelerators", list_missing(builds, &workers, pt_drivers_read(root)));
    if (!list_accelerators(json_object_get(report, "accelerators"), folder, device, builds,
                           error)) {
        json_decref(report);
        report = NULL;
    }
    free(builds);
    return report;
}
