// One step of a longer task. The work inside it can be cancelled, but its own reports give way to
// the task's name and fraction.
#pragma once

#include "base/progress.h"

typedef struct pt_subtask {
    const pt_progress *outer;
    const char *task;
    double fraction;
} pt_subtask;

static inline bool pt_subtask_report(void *context, const char *task, double fraction) {
    (void)task;
    (void)fraction;
    const pt_subtask *subtask = context;
    return !subtask->outer ||
           subtask->outer->report(subtask->outer->context, subtask->task, subtask->fraction);
}

// A `const pt_progress *` that lasts to the end of the block.
#define PT_SUBTASK(outer, task, fraction)                                                          \
    (&(const pt_progress){pt_subtask_report, &(pt_subtask){outer, task, fraction}})
