#include "tune/device_report.h"

#include "tune/plan.h"

static json_t *list_cpus(const pt_cpu_set *cpus) {
    json_t *list = json_array();
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++)
        if (pt_cpu_set_has(cpus, cpu))
            json_array_append_new(list, json_integer((json_int_t)cpu));
    return list;
}

static json_t *list_clusters(const pt_topology *topology) {
    json_t *list = json_array();
    for (size_t i = 0; i < topology->cluster_count; i++) {
        const pt_cluster *cluster = &topology->clusters[i];
        json_array_append_new(
            list, json_pack("{so ss so}", "cpus", list_cpus(&cluster->cpus), "core_type",
                            cluster->core_type, "max_mhz",
                            pt_json_count(cluster->max_khz / 1000, cluster->max_khz >= 1000)));
    }
    return list;
}

json_t *pt_tiers_json(pt_features features) {
    json_t *list = json_array();
    for (pt_tier tier = 0; tier < PT_TIER_COUNT; tier++)
        if (pt_tier_runs_on(tier, features))
            json_array_append_new(list, json_string(pt_tier_name(tier)));
    return list;
}

static json_t *describe_ceilings(const pt_device_findings *found) {
    const pt_ceilings *ceilings = &found->ceilings;
    if (found->unmeasured.message[0])
        return json_null();
    return json_pack("{sf sI sf ss sI}", "bytes_per_second", ceilings->bytes_per_second,
                     "buffer_bytes", (json_int_t)ceilings->buffer_bytes, "int8_ops_per_second",
                     ceilings->int8_ops_per_second, "kernels", pt_tier_name(ceilings->tier),
                     "threads", (json_int_t)ceilings->threads);
}

json_t *pt_device_report(const pt_device_findings *found) {
    const pt_device *device = &found->device;
    json_t *object = json_object();
    json_object_set_new(object, "chip", pt_json_text(device->topology.chip));
    json_object_set_new(object, "clusters", list_clusters(&device->topology));
    json_object_set_new(object, "online_cpus", list_cpus(&device->topology.online));
    json_object_set_new(object, "allowed_cpus", list_cpus(&device->allowed));
    json_object_set_new(object, "cpu_quota",
                        device->cpu_quota > 0 ? json_real(device->cpu_quota) : json_null());
    json_object_set_new(object, "features", pt_features_json(device->features));
    json_object_set_new(object, "missing_features",
                        pt_features_json(pt_device_checklist(device) & ~device->features));
    json_object_set_new(object, "kernels", pt_tiers_json(device->features));
    pt_config config = pt_default_config(device);
    json_object_set_new(object, "default_kernels", json_string(pt_tier_name(config.tier)));
    json_object_set_new(object, "default_threads",
                        json_pack("{sI sI}", "prefill", (json_int_t)config.prefill.threads,
                                  "decode", (json_int_t)config.decode.threads));
    pt_memory memory = device->memory;
    json_object_set_new(object, "memory_bytes",
                        pt_json_count(memory.total_bytes, memory.total_bytes));
    json_object_set_new(object, "available_bytes",
                        pt_json_count(memory.available_bytes, memory.total_bytes));
    json_object_set_new(object, "memory_limited", json_boolean(memory.limited));
    json_t *sensors = pt_sensors_json(&found->sensors);
    json_object_set_new(sensors, "power_unavailable", pt_json_text(found->power.unavailable));
    json_object_set_new(object, "sensors", sensors);
    json_object_set_new(object, "measured", describe_ceilings(found));
    json_object_update(object, found->reach);
    return object;
}
