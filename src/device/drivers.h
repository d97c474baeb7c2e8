// What the system's files say of its accelerators' drivers. No driver is loaded, so this explains
// why one is of no use and never proves that one is.
#pragma once

#include "device/system_files.h"

#define PT_ANDROID_FEATURES "/vendor/etc/permissions"
#define PT_VULKAN_FEATURE "android.hardware.vulkan.version"
#define PT_COMPUTE_DSP_LIBRARY "libcdsprpc.so"

// As Vulkan packs it, without the patch number.
#define PT_VULKAN_VERSION(major, minor) ((uint32_t)(major) << 22 | (uint32_t)(minor) << 12)

typedef struct pt_drivers {
    uint32_t vulkan_version; // The newest that a driver declares, or 0.
    bool has_compute_dsp;    // Qualcomm's library for the Hexagon NPU.
} pt_drivers;

// `root` is a folder with a copy of a device's files, or NULL for this machine.
pt_drivers pt_drivers_read(const char *root);

typedef struct pt_vulkan_name {
    char text[16];
} pt_vulkan_name;

// "1.3".
pt_vulkan_name pt_vulkan_version_name(uint32_t version);
