// How long work tells its caller where it is, and learns that it should stop.
#pragma once

#include "base/error.h"

typedef struct pt_progress {
    // Called often, on the caller's thread, with a fraction from 0 to 1. False cancels the work.
    bool (*report)(void *context, const char *task, double fraction);
    void *context;
} pt_progress;

// False, with error->cancelled set, when the work should stop. `progress` may be NULL.
bool pt_progress_report(const pt_progress *progress, const char *task, double fraction,
                        pt_error *error);
