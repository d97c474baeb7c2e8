#include "device/drivers.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "base/numbers.h"

static void take_newer(uint32_t *newest, unsigned long major, unsigned long minor) {
    *newest = (uint32_t)pt_max(*newest, PT_VULKAN_VERSION(major & 0x7f, minor & 0x3ff));
}

// Android's are like <feature name="android.hardware.vulkan.version" version="4198400" />.
static void read_feature(pt_system *system, const char *path, void *newest) {
    static const char attribute[] = "version=\"";
    char *text = strstr(path, PT_VULKAN_FEATURE) ? pt_system_text(system, "", path + 1) : NULL;
    const char *feature = text ? strstr(text, "\"" PT_VULKAN_FEATURE "\"") : NULL;
    const char *version = feature ? strstr(feature, attribute) : NULL;
    if (version) {
        unsigned long packed = strtoul(version + strlen(attribute), NULL, 0);
        take_newer(newest, packed >> 22, packed >> 12);
    }
    free(text);
}

// The Vulkan loader's are like {"ICD": {"api_version": "1.3.230"}}.
static void read_manifest(pt_system *system, const char *path, void *newest) {
    char *text = pt_system_text(system, "", path + 1);
    json_t *manifest = text ? json_loads(text, 0, NULL) : NULL;
    char *rest;
    unsigned long major =
        strtoul(pt_json_span_at(json_object_get(manifest, "ICD"), "api_version").data, &rest, 10);
    if (*rest == '.')
        take_newer(newest, major, strtoul(rest + 1, NULL, 10));
    json_decref(manifest);
    free(text);
}

pt_drivers pt_drivers_read(const char *root) {
    static const char *const features[] = {PT_ANDROID_FEATURES, "/system/etc/permissions"};
    static const char *const manifests[] = {"/etc/vulkan/icd.d", "/usr/share/vulkan/icd.d",
                                            "/data/data/com.termux/files/usr/share/vulkan/icd.d"};
    static const char *const libraries[] = {"/vendor/lib64", "/usr/lib",
                                            "/usr/lib/aarch64-linux-gnu"};
    pt_system system = {.root = root};
    pt_drivers drivers = {0};
    for (size_t i = 0; i < PT_COUNT(features); i++)
        pt_system_visit(&system, features[i], read_feature, &drivers.vulkan_version);
    for (size_t i = 0; i < PT_COUNT(manifests); i++)
        pt_system_visit(&system, manifests[i], read_manifest, &drivers.vulkan_version);
    for (size_t i = 0; i < PT_COUNT(libraries); i++) {
        pt_path path =
            pt_system_format("%s%s/" PT_COMPUTE_DSP_LIBRARY, root ? root : "", libraries[i]);
        drivers.has_compute_dsp |= access(path.text, F_OK) == 0;
    }
    return drivers;
}

pt_vulkan_name pt_vulkan_version_name(uint32_t version) {
    pt_vulkan_name name;
    snprintf(name.text, sizeof name.text, "%u.%u", version >> 22, version >> 12 & 0x3ff);
    return name;
}
