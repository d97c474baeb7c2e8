// A made-up phone for the planner and the search.
#pragma once

#include "device/device.h"

pt_cpu_set cpus_of(const char *list);

// Six Cortex-A510s and two A715s, with i8mm, of which `allowed` may be used.
pt_device phone_allowing(const char *allowed);
