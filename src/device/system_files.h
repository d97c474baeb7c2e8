// Reading /proc and /sys, on this machine or in a copy. Any file may be missing or forbidden, so
// absence is an answer and not an error.
#pragma once

#include <stdint.h>

#include "base/file.h"
#include "device/cpu_set.h"

#define PT_CPU_FOLDER "/sys/devices/system/cpu"
#define PT_SOC_FOLDER "/sys/devices/soc0"

typedef struct pt_system {
    const char *root; // A folder that holds a copy, or NULL for this machine.
    pt_error fault;   // The first file that made no sense; such a file reads as missing.
} pt_system;

// Says what is wrong with the file `name`, unless there is a fault already.
PT_PRINTF(3) void pt_system_fault(pt_system *system, const char *name, const char *format, ...);

// A file name or a short line.
PT_PRINTF(1) pt_path pt_system_format(const char *format, ...);

// The text of a file with no white space around it, which the caller frees, or NULL. What an editor
// may have done to a copy is undone: a byte order mark, other line ends and non-breaking spaces.
char *pt_system_text(pt_system *system, const char *folder, const char *name);

bool pt_system_text_is(pt_system *system, const char *folder, const char *name, const char *word);

// NAN for a missing file, and infinity for "max".
double pt_system_number(pt_system *system, const char *folder, const char *name);

// The empty set for a missing file.
pt_cpu_set pt_system_cpus(pt_system *system, const char *folder, const char *name);

// Calls `visit` with the name of each entry of `folder`, in the order of the alphabet.
typedef void pt_system_visitor(pt_system *system, const char *entry, void *context);
void pt_system_visit(pt_system *system, const char *folder, pt_system_visitor *visit,
                     void *context);

// Cuts the next line of a key, `separator` and a value out of the text at *cursor. False at its
// end.
bool pt_system_next_field(char **cursor, char separator, const char **key, const char **value);

// The number on a file's line for `key`, which `unit` must follow. NAN if there is none.
double pt_system_field(pt_system *system, const char *folder, const char *name, const char *key,
                       const char *unit);

// A decimal or hexadecimal integer followed by exactly `unit`, or NAN.
double pt_system_parse(const char *text, const char *unit);

// Copies text that will be shown, with '?' for all but printable ASCII.
void pt_system_copy_label(char *label, size_t size, const char *text);
