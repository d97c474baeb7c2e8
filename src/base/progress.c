#include "base/progress.h"

#include <unistd.h>

#include "base/clock.h"

bool pt_progress_report(const pt_progress *progress, const char *task, double fraction,
                        pt_error *error) {
    if (!progress || progress->report(progress->context, task, fraction))
        return true;
    pt_error_set(error, "stopped");
    error->cancelled = true;
    return false;
}

bool pt_progress_wait(const pt_progress *progress, double seconds, pt_error *error) {
    double start = pt_now();
    for (;;) {
        double waited = pt_now() - start;
        if (waited >= seconds)
            return true;
        if (!pt_progress_report(progress, "waiting", waited / seconds, error))
            return false;
        usleep(50000);
    }
}

bool pt_progress_part_report(const pt_progress_part *part, double fraction, pt_error *error) {
    return pt_progress_report(part->whole, part->task,
                              part->from + (part->to - part->from) * fraction, error);
}

bool pt_progress_part_forward(void *part, const char *task, double fraction) {
    (void)task;
    pt_error ignored;
    return pt_progress_part_report(part, fraction, &ignored);
}

static bool cancel(void *context, const char *task, double fraction) {
    (void)context, (void)task, (void)fraction;
    return false;
}

const pt_progress pt_never_wait = {cancel, NULL};
