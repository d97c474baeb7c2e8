// What control groups, of version 1 or 2, allow this process: the tightest limit among its own
// group and those around it.
#pragma once

#include "device/system_files.h"

// Each is infinity when there is no limit.
typedef struct pt_cgroup_memory {
    double limit_bytes;
    double available_bytes; // Below the limit, with cached files counted as free.
} pt_cgroup_memory;

pt_cgroup_memory pt_cgroup_read_memory(pt_system *system);

// In cores' worth of time, such as 1.5.
double pt_cgroup_read_cpu_quota(pt_system *system);
