#include "device/device.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "device/cgroup.h"

// Android then kills apps to make room, whatever the kernel still counts as available.
static bool android_warns(const pt_system *system) {
    json_t *memory = system->root ? NULL : pt_shell_read("memory");
    bool warns = json_is_true(json_object_get(memory, "low"));
    json_decref(memory);
    return warns;
}

static pt_memory read_memory(pt_system *system) {
    double total = 1024 * pt_system_field(system, "/proc", "meminfo", "MemTotal", "kB");
    double available = 1024 * pt_system_field(system, "/proc", "meminfo", "MemAvailable", "kB");
    if (!(total > 0 && total < 0x1p62) || isnan(available))
        return (pt_memory){0};
    if (android_warns(system))
        available = 0;
    pt_cgroup_memory group = pt_cgroup_read_memory(system);
    return (pt_memory){
        .total_bytes = (uint64_t)fmin(total, group.limit_bytes),
        .available_bytes = (uint64_t)fmin(fmax(available, 0), fmin(total, group.available_bytes)),
        .limited = group.limit_bytes < total,
    };
}

pt_memory pt_memory_read(const char *root) {
    return read_memory(&(pt_system){.root = root});
}

static pt_cpu_set read_allowed(pt_system *system, const pt_cpu_set *online) {
    pt_cpu_set allowed = *online;
    char *text = pt_system_text(system, "/proc/self", "status");
    const char *key;
    const char *value;
    pt_error error;
    for (char *cursor = text; pt_system_next_field(&cursor, ':', &key, &value);)
        if (strcmp(key, "Cpus_allowed_list") == 0 && !pt_cpu_set_parse(value, &allowed, &error))
            pt_system_fault(system, "/proc/self/status", "is wrong: %s", error.message);
    free(text);
    allowed = pt_cpu_set_intersection(&allowed, online);
    if (pt_cpu_set_count(&allowed) == 0)
        pt_system_fault(system, "/proc/self/status", "allows none of the online cores");
    return allowed;
}

bool pt_device_detect(pt_device *device, const char *root, pt_error *error) {
    *device = (pt_device){0};
    pt_system system = {.root = root};
    const pt_topology *topology = &device->topology;
    if (!pt_topology_read(&device->topology, &system, error))
        return false;
    device->allowed = root ? read_allowed(&system, &topology->online) : pt_cpu_set_allowed();
    double quota = pt_cgroup_read_cpu_quota(&system);
    device->cpu_quota = isinf(quota) ? 0 : quota;
    device->features =
        root ? pt_features_corrected(topology->listed, topology) : pt_features_here();
    device->memory = read_memory(&system);
    // An odd file on this machine must not stop a model from running.
    return !root || !system.fault.message[0] || PT_FAIL(error, "%s", system.fault.message);
}

size_t pt_device_usable_cpus(const pt_device *device) {
    size_t allowed = pt_cpu_set_count(&device->allowed);
    return device->cpu_quota > 0 ? (size_t)fmin((double)allowed, ceil(device->cpu_quota)) : allowed;
}

pt_features pt_device_checklist(const pt_device *device) {
    bool arm = (device->features & PT_FEATURE_NEON) || device->topology.clusters[0].id.implementer;
    return arm ? PT_ARM_FEATURES : PT_X86_FEATURES;
}

pt_device_key pt_device_identify(const pt_device *device) {
    const pt_topology *topology = &device->topology;
    // Only core 0 is sure to be online, and so to have a description.
    const pt_cluster *first = topology->clusters;
    for (size_t i = 0; i < topology->cluster_count; i++)
        if (pt_cpu_set_has(&topology->clusters[i].cpus, 0))
            first = &topology->clusters[i];
    pt_device_key key;
    int length = snprintf(key.text, sizeof key.text, "%zu cores, from %s",
                          pt_cpu_set_count(&topology->present), first->core_type);
    if (first->max_khz)
        snprintf(key.text + length, sizeof key.text - (size_t)length, " at %" PRIu64 " kHz",
                 first->max_khz);
    return key;
}
