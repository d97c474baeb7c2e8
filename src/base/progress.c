#include "base/progress.h"

bool pt_progress_report(const pt_progress *progress, const char *task, double fraction,
                        pt_error *error) {
    if (!progress || progress->report(progress->context, task, fraction))
        return true;
    pt_error_set(error, "stopped");
    error->cancelled = true;
    return false;
}
