#include <math.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "cli/json.h"
#include "store/lock.h"
#include "tune/accelerators.h"
#include "tune/device_report.h"
#include "tune/plan.h"

static void print_words(const char *label, json_t *words) {
    printf("%-9s", label);
    for (size_t i = 0; i < json_array_size(words); i++)
        printf(" %s", json_string_value(json_array_get(words, i)));
    puts(json_array_size(words) ? "" : " none");
    json_decref(words);
}

static void print_processor(const pt_device *device) {
    const pt_topology *topology = &device->topology;
    printf("Chip      %s\n", topology->chip[0] ? topology->chip : "not named by the system");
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
    if (device->cpu_quota > 0)
        printf("Quota     the time of %g cores\n", device->cpu_quota);
    print_words("Has", pt_features_json(device->features));
    print_words("Lacks", pt_features_json(pt_device_checklist(device) & ~device->features));
    print_words("Kernels", pt_tiers_json(device->features));
    pt_config config = pt_default_config(device);
    printf("Default   %s\n", pt_tier_name(config.tier));
    printf("Prefill   %s\n", pt_team_describe(&config.prefill).text);
    printf("Decode    %s\n", pt_team_describe(&config.decode).text);
}

static void print_reading(const char *label, double value, const char *unit) {
    if (isnan(value))
        printf("%sunknown", label);
    else
        printf("%s%.3g%s", label, value, unit);
}

static void print_state(const pt_device_findings *found) {
    const pt_device *device = &found->device;
    if (device->memory.total_bytes)
        printf("Memory    %.1f GB%s, %.1f GB available\n", (double)device->memory.total_bytes / 1e9,
               device->memory.limited ? " (a container's limit)" : "",
               (double)device->memory.available_bytes / 1e9);
    else
        puts("Memory    unknown");
    print_reading("Battery   ", found->sensors.battery_percent, "%");
    puts((const char *[]){"", ", unplugged", ", plugged in"}[found->sensors.supply]);
    print_reading("Heat      processor ", found->sensors.cpu_celsius, " °C");
    print_reading(", battery ", found->sensors.battery_celsius, " °C");
    if (found->power.unavailable)
        printf("\nEnergy    unavailable: %s\n", found->power.unavailable);
    else
        puts("\nEnergy    can be measured");
}

static void print_ceilings(const pt_device_findings *found) {
    const pt_ceilings *ceilings = &found->ceilings;
    if (found->unmeasured.message[0]) {
        printf("Speed     not measured: %s\n", found->unmeasured.message);
        return;
    }
    printf("Bandwidth %.1f GB/s, with the prefill threads reading %zu MiB\n",
           ceilings->bytes_per_second / 1e9, ceilings->buffer_bytes >> 20);
    printf("Int8 peak %.0f billion operations a second, in the %s prefill kernel on cached data\n",
           ceilings->int8_ops_per_second / 1e9, pt_tier_name(ceilings->tier));
}

static void print_reach(const json_t *reach) {
    size_t i;
    json_t *item;
    if (json_array_size(json_object_get(reach, "builds")) > 0)
        cli_print_builds(json_object_get(reach, "builds"));
    json_array_foreach(json_object_get(reach, "accelerators"), i, item) {
        const char *rejection = pt_json_text_at(item, "rejection");
        cli_line("%-9s %s (%s), with %s: %s%s%s", pt_json_text_at(item, "kind"),
                 pt_json_text_at(item, "name"), pt_json_span_at(item, "description").data,
                 pt_json_text_at(item, "build"), pt_json_text_at(item, "state"),
                 rejection ? ": " : "", rejection ? rejection : "");
    }
    json_array_foreach(json_object_get(reach, "missing_accelerators"), i, item) {
        cli_line("%-9s missing: %s", pt_json_text_at(item, "kind"),
                 pt_json_text_at(item, "reason"));
    }
}

static bool refuse_to_wait(void *context, const char *task, double fraction) {
    (void)context;
    (void)task;
    (void)fraction;
    return false;
}

static void measure(pt_device_findings *found) {
    pt_measuring_lock lock;
    pt_error error = {0};
    if (pt_measuring_lock_take(&lock, &(pt_progress){.report = refuse_to_wait}, &error)) {
        pt_ceilings_measure(&found->device, &found->ceilings, &found->unmeasured);
        pt_measuring_lock_release(&lock);
    } else {
        pt_error_set(&found->unmeasured, "%s",
                     error.cancelled ? "another palmtune is at work" : error.message);
    }
}

bool cli_device(const cli_call *call, pt_error *error) {
    const char *root = NULL;
    bool as_json = false;
    bool no_measure = false;
    const cli_option options[] = {
        CLI_OPTION("--root", "DIR", cli_text, &root, "read a copy of a device's proc and sys"),
        CLI_FLAG("--no-measure", &no_measure, "skip the bandwidth and the int8 peak"),
        CLI_FLAG("--json", &as_json, "print JSON"),
    };
    cli_parse(call, options, PT_COUNT(options));

    pt_device_findings found = {.sensors = pt_sensors_read(root), .power = pt_power_read(root)};
    if (!pt_device_detect(&found.device, root, error))
        return false;
    if (root || no_measure)
        pt_error_set(&found.unmeasured, root ? "this is a copy of a device" : "--no-measure");
    else
        measure(&found);
    found.reach = pt_accelerators_report(&found.device, root, &cli_progress, &found.unasked);
    cli_progress_clear();
    if (!found.reach && !cli_interrupted())
        cli_note("the accelerators are unknown: %s", found.unasked.message);
    bool printed = !as_json || cli_print_json(pt_device_report(&found), error);
    if (!as_json) {
        print_processor(&found.device);
        print_state(&found);
        print_ceilings(&found);
        print_reach(found.reach);
    }
    json_decref(found.reach);
    return printed;
}
