// Running another program to its end.
#pragma once

#include "base/progress.h"

typedef struct pt_process_result {
    int status;   // The exit status, or 128 plus the signal that ended it.
    char *output; // Its standard output and standard error together, with a NUL. Free it.
} pt_process_result;

// Starts arguments[0], found on the PATH, with no shell and no input. The list ends in NULL. The
// program is killed when the work is cancelled or the caller dies. A failing status is no error.
bool pt_process_run(const char *const *arguments, const pt_progress *progress,
                    pt_process_result *result, pt_error *error);
