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

// Does nothing for a while, but can be cancelled.
bool pt_progress_wait(const pt_progress *progress, double seconds, pt_error *error);

// Cancels at once, for a lock that is wanted only if it is free.
extern const pt_progress pt_never_wait;

// A share of a task, for a step that counts its own progress from 0 to 1.
typedef struct pt_progress_part {
    const pt_progress *whole;
    const char *task;
    double from, to;
} pt_progress_part;

bool pt_progress_part_report(const pt_progress_part *part, double fraction, pt_error *error);

// A part as a `const pt_progress *`, which lasts to the end of the block. The step's own name for
// its work gives way to `task`.
#define PT_PROGRESS_PART(whole, task, from, to)                                                    \
    (&(const pt_progress){pt_progress_part_forward, &(pt_progress_part){whole, task, from, to}})

bool pt_progress_part_forward(void *part, const char *task, double fraction);

// A step of a task that can be cancelled, but during which the task's fraction stands still.
#define PT_SUBTASK(outer, task, fraction) PT_PROGRESS_PART(outer, task, fraction, fraction)
