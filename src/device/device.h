// What a device offers to a model.
#pragma once

#include "device/topology.h"

typedef struct pt_device {
    pt_topology topology;
    pt_cpu_set allowed; // Online, and granted to this process.
    pt_features features;
    uint64_t memory_bytes; // 0 when unknown.
    uint64_t available_bytes;
} pt_device;

// `root` is a folder with a copy of a device's proc and sys, or NULL for this machine.
bool pt_device_detect(pt_device *device, const char *root, pt_error *error);

typedef struct pt_device_key {
    char text[128];
} pt_device_key;

// Names the kind of device in stored results. Cores that go offline or are taken away do not
// change it.
pt_device_key pt_device_identify(const pt_device *device);
