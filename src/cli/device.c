#include "device/device.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "kernels/tiers.h"

static json_t *known_or_null(uint64_t number) {
    return number ? json_integer((json_int_t)number) : json_null();
}

static json_t *list_clusters(const pt_topology *topology) {
    json_t *list = json_array();
    for (size_t i = 0; i < topology->cluster_count; i++) {
        const pt_cluster *cluster = &topology->clusters[i];
        json_array_append_new(list, json_pack("{so ss so}", "cpus", cli_json_cpus(&cluster->cpus),
                                              "core_type", cluster->core_type, "max_mhz",
                                              known_or_null(cluster->max_khz / 1000)));
    }
    return list;
}

static json_t *list_features(pt_features features) {
    json_t *list = json_array();
    for (unsigned bit = 1; bit < 1U << PT_FEATURE_COUNT; bit <<= 1)
        if (features & bit)
            json_array_append_new(list, json_string(pt_feature_name((pt_feature)bit)));
    return list;
}

static json_t *list_tiers(pt_features features) {
    json_t *list = json_array();
    for (pt_tier tier = 0; tier < PT_TIER_COUNT; tier++)
        if (pt_tier_runs_on(tier, features))
            json_array_append_new(list, json_string(pt_tier_name(tier)));
    return list;
}

static json_t *describe(const pt_device *device) {
    json_t *object = json_object();
    json_object_set_new(object, "clusters", list_clusters(&device->topology));
    json_object_set_new(object, "online_cpus", cli_json_cpus(&device->topology.online));
    json_object_set_new(object, "allowed_cpus", cli_json_cpus(&device->allowed));
    json_object_set_new(object, "features", list_features(device->features));
    json_object_set_new(object, "kernels", list_tiers(device->features));
    json_object_set_new(object, "default_kernels",
                        json_string(pt_tier_name(pt_tier_default(device->features))));
    json_object_set_new(object, "memory_bytes", known_or_null(device->memory_bytes));
    json_object_set_new(object, "available_bytes", known_or_null(device->available_bytes));
    return object;
}

static void print_words(const char *label, json_t *words) {
    printf("%-9s", label);
    for (size_t i = 0; i < json_array_size(words); i++)
        printf(" %s", json_string_value(json_array_get(words, i)));
    puts(json_array_size(words) ? "" : " none");
    json_decref(words);
}

static void print_device(const pt_device *device) {
    const pt_topology *topology = &device->topology;
    for (size_t i = 0; i < topology->cluster_count; i++) {
        const pt_cluster *cluster = &topology->clusters[i];
        printf("%-9s %s: %zu x %s", i ? "" : "Cores", pt_cpu_set_format(&cluster->cpus).text,
               pt_cpu_set_count(&cluster->cpus), cluster->core_type);
        if (cluster->max_khz)
            printf(" at %.2f GHz", (double)cluster->max_khz / 1e6);
        putchar('\n');
    }
    printf("Online    %s\n", pt_cpu_set_format(&topology->online).text);
    printf("Allowed   %s\n", pt_cpu_set_format(&device->allowed).text);
    print_words("Features", list_features(device->features));
    print_words("Kernels", list_tiers(device->features));
    printf("Default   %s\n", pt_tier_name(pt_tier_default(device->features)));
    if (device->memory_bytes)
        printf("Memory    %.1f GB, %.1f GB available\n", (double)device->memory_bytes / 1e9,
               (double)device->available_bytes / 1e9);
    else
        puts("Memory    unknown");
}

bool cli_device(const cli_call *call, pt_error *error) {
    const char *root = NULL;
    bool as_json = false;
    const cli_option options[] = {
        CLI_OPTION("--root", "DIR", cli_text, &root, "read a copy of a device's proc and sys"),
        CLI_FLAG("--json", &as_json, "print JSON"),
    };
    cli_parse(call, options, PT_COUNT(options));

    pt_device device;
    if (!pt_device_detect(&device, root, error))
        return false;
    if (as_json)
        return cli_print_json(describe(&device), error);
    print_device(&device);
    return true;
}
