#include "device/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/system_files.h"

static void read_memory(pt_device *device, const char *root) {
    char *text = pt_system_text(root, "/proc/meminfo");
    const char *key;
    const char *value;
    for (char *cursor = text; pt_system_next_field(&cursor, &key, &value);) {
        uint64_t bytes = strtoull(value, NULL, 10) * 1024;
        if (strcmp(key, "MemTotal") == 0)
            device->memory_bytes = bytes;
        else if (strcmp(key, "MemAvailable") == 0)
            device->available_bytes = bytes;
    }
    free(text);
}

bool pt_device_detect(pt_device *device, const char *root, pt_error *error) {
    *device = (pt_device){0};
    const pt_topology *topology = &device->topology;
    if (!pt_topology_read(&device->topology, root ? root : "", error))
        return false;
    device->allowed = root ? topology->online : pt_cpu_set_allowed();
    device->features =
        root ? pt_features_corrected(topology->listed, topology) : pt_features_here();
    read_memory(device, root ? root : "");
    return true;
}

pt_device_key pt_device_identify(const pt_device *device) {
    const pt_topology *topology = &device->topology;
    // Only core 0 is sure to be online, and so to have a description.
    const pt_cluster *first = topology->clusters;
    for (size_t i = 0; i < topology->cluster_count; i++)
        if (pt_cpu_set_has(&topology->clusters[i].cpus, 0))
            first = &topology->clusters[i];
    pt_device_key key;
    snprintf(key.text, sizeof key.text, "%zu cores, from %s at %" PRIu64 " kHz",
             pt_cpu_set_count(&topology->present), first->core_type, first->max_khz);
    return key;
}
