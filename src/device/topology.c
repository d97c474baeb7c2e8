#include "device/topology.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/shell.h"

#define CPUINFO "/proc/cpuinfo"

// Until they are grouped, each core is described as a cluster with no members.
typedef pt_cluster core;

// Below `limit`; anything else is a fault, and reads as `limit`.
static unsigned parse_field(pt_system *system, const char *key, const char *value, unsigned limit) {
    double number = pt_system_parse(value, "");
    if (number >= 0 && number < limit)
        return (unsigned)number;
    pt_system_fault(system, CPUINFO, "gives %s as '%.40s', not a number below %u", key, value,
                    limit);
    return limit;
}

static void read_core_field(pt_system *system, core *current, const char *key, const char *value) {
    if (strcmp(key, "CPU implementer") == 0)
        current->id.implementer = parse_field(system, key, value, 0x100);
    else if (strcmp(key, "CPU part") == 0)
        current->id.part = parse_field(system, key, value, 0x1000);
    else if (strcmp(key, "CPU variant") == 0)
        current->id.variant = parse_field(system, key, value, 0x10);
    else if (strcmp(key, "model name") == 0)
        pt_system_copy_label(current->core_type, sizeof current->core_type, value);
}

// A stray byte would hide a key or a feature.
static void check_plain(pt_system *system, const char *text) {
    for (const char *letter = text; *letter; letter++)
        if ((*letter < ' ' && *letter != '\t') || *letter > '~')
            pt_system_fault(system, CPUINFO, "has the byte 0x%02x where only ASCII text belongs",
                            (unsigned char)*letter);
}

// Offline cores are left out of the file, so each block is known by its number, not its place.
static void read_cpuinfo(pt_topology *topology, core *cores, pt_system *system) {
    char *text = pt_system_text(system, "/proc", "cpuinfo");
    size_t cpu = PT_MAX_CPUS;
    bool any_listed = false;
    const char *key;
    const char *value;
    for (char *cursor = text; pt_system_next_field(&cursor, ':', &key, &value);) {
        check_plain(system, key);
        if (strcmp(key, "processor") == 0) {
            cpu = parse_field(system, key, value, PT_MAX_CPUS);
            if (cpu < PT_MAX_CPUS)
                pt_cpu_set_add(&topology->online, cpu);
        } else if (strcmp(key, "Features") == 0 || strcmp(key, "flags") == 0) {
            check_plain(system, value);
            topology->listed = pt_features_listed(value) & (any_listed ? topology->listed : ~0U);
            any_listed = true;
        } else if (strcmp(key, "Hardware") == 0) {
            pt_system_copy_label(topology->chip, sizeof topology->chip, value);
        } else if (cpu < PT_MAX_CPUS) {
            read_core_field(system, &cores[cpu], key, value);
        }
    }
    free(text);
}

static size_t first_of(const pt_cpu_set *set) {
    size_t cpu = 0;
    while (cpu < PT_MAX_CPUS && !pt_cpu_set_has(set, cpu))
        cpu++;
    return cpu;
}

static uint64_t read_rating(pt_system *system, const char *folder, const char *name) {
    double rating = pt_system_number(system, folder, name);
    return rating > 0 && rating < 0x1p32 ? (uint64_t)rating : 0;
}

static void read_online_core(pt_topology *topology, core *cores, size_t cpu, pt_system *system) {
    pt_path folder = pt_system_format(PT_CPU_FOLDER "/cpu%zu", cpu);
    cores[cpu].max_khz = read_rating(system, folder.text, "cpufreq/cpuinfo_max_freq");
    cores[cpu].capacity = read_rating(system, folder.text, "cpu_capacity");
    pt_cpu_set threads = pt_system_cpus(system, folder.text, "topology/thread_siblings_list");
    if (!cores[cpu].id.implementer && first_of(&threads) < cpu)
        pt_cpu_set_add(&topology->second_threads, cpu);
    // An offline core has lost its description, but is like those that share its clock.
    pt_cpu_set related = pt_system_cpus(system, folder.text, "cpufreq/related_cpus");
    for (size_t other = 0; other < PT_MAX_CPUS; other++)
        if (pt_cpu_set_has(&related, other) && !pt_cpu_set_has(&topology->online, other))
            cores[other] = cores[cpu];
}

static bool are_alike(const core *a, const core *b) {
    if (memcmp(&a->id, &b->id, sizeof a->id) != 0)
        return false;
    if (a->id.implementer)
        return a->max_khz == b->max_khz && a->capacity == b->capacity;
    // The like cores of an x86 processor are each rated a little differently.
    return 10 * pt_min(a->max_khz, b->max_khz) >= 9 * pt_max(a->max_khz, b->max_khz);
}

static void name_core_type(pt_cluster *cluster) {
    const char *name = pt_core_type_of(cluster->id).name;
    if (!name && cluster->id.implementer)
        snprintf(cluster->core_type, sizeof cluster->core_type, "part 0x%03x of maker 0x%02x",
                 cluster->id.part, cluster->id.implementer);
    else if (name || !cluster->core_type[0])
        snprintf(cluster->core_type, sizeof cluster->core_type, "%s", name ? name : "unknown");
}

// Past the limit of clusters, cores join the last one.
static void add_core(pt_topology *topology, const core *added, size_t cpu) {
    size_t place = 0;
    while (place < topology->cluster_count && !are_alike(&topology->clusters[place], added))
        place++;
    if (place == topology->cluster_count && place < PT_MAX_CLUSTERS) {
        topology->clusters[topology->cluster_count++] = *added;
        name_core_type(&topology->clusters[place]);
    }
    pt_cpu_set_add(&topology->clusters[pt_min(place, PT_MAX_CLUSTERS - 1)].cpus, cpu);
}

// No one field orders every phone: clocks can be equal, and so can designs.
static int compare_speed(const void *left, const void *right) {
    const pt_cluster *a = left;
    const pt_cluster *b = right;
    const uint64_t keys[][2] = {
        {a->capacity, b->capacity},
        {pt_core_type_of(a->id).core_class, pt_core_type_of(b->id).core_class},
        {a->max_khz, b->max_khz},
        {first_of(&a->cpus), first_of(&b->cpus)},
    };
    for (size_t i = 0; i < PT_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void group_cores(pt_topology *topology, core *cores, pt_system *system) {
    pt_cpu_set present = pt_system_cpus(system, PT_CPU_FOLDER, "present");
    if (pt_cpu_set_count(&present) == 0)
        present = pt_system_cpus(system, PT_CPU_FOLDER, "possible");
    topology->present = pt_cpu_set_union(&present, &topology->online);
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++)
        if (pt_cpu_set_has(&topology->online, cpu))
            read_online_core(topology, cores, cpu, system);
    for (size_t cpu = 0; cpu < PT_MAX_CPUS; cpu++)
        if (pt_cpu_set_has(&topology->present, cpu))
            add_core(topology, &cores[cpu], cpu);
    qsort(topology->clusters, topology->cluster_count, sizeof *topology->clusters, compare_speed);
}

// Newer Arm kernels no longer name the chip in /proc/cpuinfo, and an app may not read soc0.
static void name_chip(pt_topology *topology, pt_system *system) {
    json_t *chip = system->root ? NULL : pt_shell_read("chip");
    if (pt_json_span_at(chip, "name").size)
        pt_system_copy_label(topology->chip, sizeof topology->chip, pt_json_text_at(chip, "name"));
    json_decref(chip);
    char *machine = pt_system_text(system, PT_SOC_FOLDER, "machine");
    const pt_cluster *first = topology->clusters;
    if (!topology->chip[0])
        pt_system_copy_label(topology->chip, sizeof topology->chip,
                             machine                 ? machine
                             : first->id.implementer ? ""
                                                     : first->core_type);
    free(machine);
}

bool pt_topology_read(pt_topology *topology, pt_system *system, pt_error *error) {
    *topology = (pt_topology){0};
    core *cores = pt_allocate(PT_MAX_CPUS, sizeof *cores, error);
    if (!cores)
        return false;
    read_cpuinfo(topology, cores, system);
    if (!system->root) {
        // A container's /proc/cpuinfo may be hidden, or numbered from 0 whatever its cores are.
        pt_cpu_set allowed = pt_cpu_set_allowed();
        topology->online = pt_cpu_set_union(&topology->online, &allowed);
    }
    group_cores(topology, cores, system);
    free(cores);
    name_chip(topology, system);
    if (pt_cpu_set_count(&topology->online) > 0)
        return true;
    pt_system_fault(system, CPUINFO, "is missing or lists no processor");
    return PT_FAIL(error, "%s", system->fault.message);
}

bool pt_features_need_correcting(pt_features reported) {
    return (reported & PT_FEATURE_FP16) && !(reported & PT_FEATURE_DOTPROD);
}

pt_features pt_features_corrected(pt_features reported, const pt_topology *topology) {
    if (!pt_features_need_correcting(reported))
        return reported;
    pt_features features = reported | PT_FEATURE_DOTPROD;
    for (size_t i = 0; i < topology->cluster_count; i++) {
        pt_core_type type = pt_core_type_of(topology->clusters[i].id);
        if (!type.has_dotprod)
            features &= ~(pt_features)PT_FEATURE_DOTPROD;
        if (type.lacks_fp16)
            features &= ~(pt_features)PT_FEATURE_FP16;
    }
    return features;
}
