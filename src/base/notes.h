// How library code tells the user of something that is no failure, such as a setting that gave way.
#pragma once

#include "base/error.h"

typedef struct pt_notes {
    void (*show)(void *context, const char *line); // Called on the thread that does the work.
    void *context;
} pt_notes;

// One line, with '?' for control characters. `notes` may be NULL.
PT_PRINTF(2) void pt_note(const pt_notes *notes, const char *format, ...);
