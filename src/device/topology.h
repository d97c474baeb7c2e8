// A processor's cores, grouped into clusters of like ones.
#pragma once

#include "device/core_types.h"
#include "device/cpu_features.h"
#include "device/system_files.h"

enum { PT_MAX_CLUSTERS = 16 };

typedef struct pt_cluster {
    pt_cpu_set cpus; // Offline ones too.
    pt_core_id id;
    char core_type[64];
    uint64_t max_khz;  // 0 when unknown.
    uint64_t capacity; // The scheduler's rating, up to 1024; 0 when unknown.
} pt_cluster;

typedef struct pt_topology {
    char chip[64];                        // As the system names it; empty if it does not.
    pt_cluster clusters[PT_MAX_CLUSTERS]; // Slowest first.
    size_t cluster_count;
    pt_cpu_set present;
    pt_cpu_set online;
    pt_cpu_set second_threads; // The hardware threads of each core after its first.
    pt_features listed;        // By /proc/cpuinfo, for all online cores.
} pt_topology;

bool pt_topology_read(pt_topology *topology, pt_system *system, pt_error *error);

// Kernels of the first Armv8.2 phones hide dotprod, or report fp16 that some cores lack.
bool pt_features_need_correcting(pt_features reported);
pt_features pt_features_corrected(pt_features reported, const pt_topology *topology);
