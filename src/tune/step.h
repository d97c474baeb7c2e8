// One step of a longer task. The work inside it can be cancelled, but its own reports give way to
// the task's name and fraction.
#pragma once

#include "base/progress.h"

typedef struct pt_step {
    const pt_progress *outer;
    const char *task;
    double fraction;
} pt_step;

static inline bool pt_step_report(void *context, const char *task, double fraction) {
    (void)task;
    (void)fraction;
    const pt_step *step = context;
    return !step->outer || step->outer->report(step->outer->context, step->task, step->fraction);
}

// A `const pt_progress *` that lasts to the end of the block.
#define PT_STEP(outer, task, fraction)                                                             \
    (&(const pt_progress){pt_step_report, &(pt_step){outer, task, fraction}})
