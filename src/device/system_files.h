// Reading /proc and /sys under a root: "" for this machine, or a folder that holds a copy.
// Any file may be missing or forbidden, so absence is an answer and not an error.
#pragma once

#include <stdint.h>

#include "device/cpu_set.h"

// The text of a file, which the caller frees, or NULL.
PT_PRINTF(2) char *pt_system_text(const char *root, const char *format, ...);

// These read /sys/devices/system/cpu/cpuN/NAME, and give 0 or the empty set for a missing file.
uint64_t pt_system_cpu_number(const char *root, size_t cpu, const char *name);
pt_cpu_set pt_system_cpu_peers(const char *root, size_t cpu, const char *name);

// The same for /sys/devices/system/cpu/NAME.
pt_cpu_set pt_system_cpus(const char *root, const char *name);

// Cuts the next "key : value" line out of the text at *cursor. False at its end.
bool pt_system_next_field(char **cursor, const char **key, const char **value);
