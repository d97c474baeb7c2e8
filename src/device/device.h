// What a device offers to a model. Each `root` is a folder with a copy of a device's proc and sys,
// or NULL for this machine.
#pragma once

#include "device/topology.h"

// With a container's limit counted.
typedef struct pt_memory {
    uint64_t total_bytes;     // 0 when unknown.
    uint64_t available_bytes; // Cached files count as available, even those that are mapped.
    bool limited;             // The total is a container's limit.
} pt_memory;

// As it is now. Cheap enough to poll every second.
pt_memory pt_memory_read(const char *root);

typedef struct pt_device {
    pt_topology topology;
    pt_cpu_set allowed; // Online, and granted to this process.
    double cpu_quota;   // A container's limit in cores' worth of time, or 0 for none.
    pt_features features;
    pt_memory memory;
} pt_device;

// Refuses a copy with a file that makes no sense.
bool pt_device_detect(pt_device *device, const char *root, pt_error *error);

// How many threads can be busy at once: the allowed cores, or the quota rounded up if that is less.
size_t pt_device_usable_cpus(const pt_device *device);

// The features that a processor of its architecture could have.
pt_features pt_device_checklist(const pt_device *device);

typedef struct pt_device_key {
    char text[128];
} pt_device_key;

// Names the kind of device in stored results. Cores that go offline or are taken away do not
// change it.
pt_device_key pt_device_identify(const pt_device *device);
