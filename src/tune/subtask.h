#pragma once

#include "base/progress.h"

// A step of a task that can be cancelled, but during which the task's fraction stands still.
#define PT_SUBTASK(outer, task, fraction) PT_PROGRESS_PART(outer, task, fraction, fraction)
