#include "device/capture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "device/cgroup.h"
#include "device/device.h"
#include "device/drivers.h"
#include "device/supplies.h"

// Each list ends in NULL.
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SUPPLY_FILES                                                                               \
    LIST("type", "scope", "status", "online", "capacity", "temp", "current_now", "voltage_now",    \
         "power_now")

typedef struct copier {
    pt_system source;
    pt_path draft;
    size_t supplies;
    bool failed;
    pt_error *error;
} copier;

static bool write_text(pt_path *path, const char *text, pt_error *error) {
    char *slash = strrchr(path->text, '/');
    *slash = '\0';
    if (!pt_make_folders(path->text, error))
        return false;
    *slash = '/';
    FILE *file = fopen(path->text, "wxe");
    bool written = file && fprintf(file, "%s\n", text) >= 0;
    return (file && fclose(file) == 0 && written) ||
           PT_FAIL_ERRNO(error, "cannot write %s", path->text);
}

static void put(copier *copy, const char *folder, const char *name, const char *text) {
    pt_path path;
    copy->failed = copy->failed ||
                   !pt_path_format(&path, copy->error, "%s%s/%s", copy->draft.text, folder, name) ||
                   !write_text(&path, text, copy->error);
}

static void copy_files(copier *copy, const char *from, const char *to, const char *const *names) {
    for (; *names; names++) {
        char *text = pt_system_text(&copy->source, from, *names);
        if (text)
            put(copy, to, *names, text);
        free(text);
    }
}

static bool has_key(const char *line, const char *const *keys) {
    for (; *keys; keys++) {
        size_t length = strlen(*keys);
        if (strncasecmp(line, *keys, length) == 0 &&
            line[length + strspn(line + length, " \t")] == ':')
            return true;
    }
    return false;
}

static void copy_lines(copier *copy, const char *name, const char *const *keys) {
    char *text = pt_system_text(&copy->source, "/proc", name);
    size_t kept = 0;
    for (char *cursor = text; cursor;) {
        const char *line = strsep(&cursor, "\n");
        size_t length = strlen(line);
        if (length == 0 || has_key(line + strspn(line, " \t"), keys)) {
            memmove(text + kept, line, length);
            kept += length;
            text[kept++] = '\n';
        }
    }
    if (kept) {
        text[kept - 1] = '\0';
        put(copy, "/proc", name, text);
    }
    free(text);
}

static void copy_processor(copier *copy, const pt_device *device) {
    copy_lines(copy, "cpuinfo",
               LIST("processor", "Features", "flags", "CPU implementer", "CPU architecture",
                    "CPU variant", "CPU part", "CPU revision", "Hardware", "vendor_id",
                    "cpu family", "model", "model name"));
    copy_files(copy, PT_SOC_FOLDER, PT_SOC_FOLDER, LIST("machine"));
    copy_files(copy, PT_CPU_FOLDER, PT_CPU_FOLDER, LIST("possible", "present", "online"));
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++) {
        if (!pt_cpu_set_has(&device->topology.present, cpu))
            continue;
        pt_path folder = pt_system_format(PT_CPU_FOLDER "/cpu%zu", cpu);
        copy_files(copy, folder.text, folder.text,
                   LIST("cpu_capacity", "cpufreq/cpuinfo_max_freq", "cpufreq/related_cpus",
                        "topology/thread_siblings_list"));
    }
    put(copy, "/proc/self", "status",
        pt_system_format("Cpus_allowed_list:\t%.4000s", pt_cpu_set_format(&device->allowed).text)
            .text);
}

// The names of groups and mounts can hold a user's, so their limits become those of one group.
static void copy_limits(copier *copy, const pt_device *device) {
    const char *group = "/sys/fs/cgroup";
    put(copy, "/proc/self", "cgroup", "0::/");
    put(copy, "/proc/self", "mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw");
    if (device->cpu_quota > 0)
        put(copy, group, "cpu.max", pt_system_format("%.0f 1000000", device->cpu_quota * 1e6).text);
    pt_cgroup_memory memory = pt_cgroup_read_memory(&copy->source);
    if (isfinite(memory.limit_bytes)) {
        put(copy, group, "memory.max", pt_system_format("%.0f", memory.limit_bytes).text);
        put(copy, group, "memory.current",
            pt_system_format("%.0f", memory.limit_bytes - memory.available_bytes).text);
    }
}

// Wherever the drivers are, the copy has them where Android does.
static void copy_drivers(copier *copy) {
    pt_drivers drivers = pt_drivers_read(copy->source.root);
    if (drivers.vulkan_version)
        put(copy, PT_ANDROID_FEATURES, PT_VULKAN_FEATURE ".xml",
            pt_system_format("<feature name=\"" PT_VULKAN_FEATURE "\" version=\"%u\" />",
                             drivers.vulkan_version)
                .text);
    if (drivers.has_compute_dsp)
        put(copy, "/vendor/lib64", PT_COMPUTE_DSP_LIBRARY, "");
}

// A supply's name can hold a serial number, so each gets a number, in the same order.
static void copy_supply(pt_system *source, const char *folder, void *context) {
    (void)source;
    copier *copy = context;
    if (strcmp(folder, PT_PHONE_BATTERY) != 0)
        copy_files(copy, folder,
                   pt_system_format(PT_SUPPLY_FOLDER "/supply%03zu", copy->supplies++).text,
                   SUPPLY_FILES);
}

static void copy_zone(pt_system *source, const char *folder, void *context) {
    (void)source;
    if (strstr(folder, "/thermal_zone"))
        copy_files(context, folder, folder, LIST("type", "temp"));
}

bool pt_device_capture(const char *root, const char *folder, pt_error *error) {
    pt_device device;
    copier copy = {.source = {.root = root}, .error = error};
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    if (!pt_device_detect(&device, root, error) ||
        !pt_path_format(&copy.draft, error, "%.*s.%d.part", (int)length, folder, (int)getpid()))
        return false;
    if (mkdir(copy.draft.text, 0700) != 0)
        return PT_FAIL_ERRNO(error, "cannot create the folder %s", folder);
    copy_processor(&copy, &device);
    copy_lines(&copy, "meminfo", LIST("MemTotal", "MemAvailable", "SwapTotal", "SwapFree"));
    copy_limits(&copy, &device);
    copy_drivers(&copy);
    copy_files(&copy, PT_PHONE_BATTERY, PT_PHONE_BATTERY, SUPPLY_FILES);
    pt_system_visit(&copy.source, PT_SUPPLY_FOLDER, copy_supply, &copy);
    pt_system_visit(&copy.source, PT_THERMAL_FOLDER, copy_zone, &copy);
    if (!copy.failed && rename(copy.draft.text, folder) == 0)
        return true;
    if (!copy.failed)
        pt_error_set_errno(error, "cannot create the folder %s", folder);
    pt_remove_folder(copy.draft.text);
    return false;
}
