// The lock that keeps a measurement from overlapping other work of palmtune's, in any process.
#pragma once

#include "base/progress.h"

typedef struct pt_measuring_lock {
    int descriptor;
} pt_measuring_lock;

// Waits until nothing else runs a model. The system releases the lock of a process that dies.
bool pt_measuring_lock_take(pt_measuring_lock *lock, const pt_progress *progress, pt_error *error);

// The same for another device, such as a phone. `name` is part of a file's.
bool pt_measuring_lock_take_named(pt_measuring_lock *lock, const char *name,
                                  const pt_progress *progress, pt_error *error);

// For work that runs a model without measuring: waits only for measurements. Where the data folder
// cannot be written nothing can measure, so there it succeeds at once.
bool pt_measuring_lock_share(pt_measuring_lock *lock, const pt_progress *progress, pt_error *error);

void pt_measuring_lock_release(pt_measuring_lock *lock);
