// The lock that keeps palmtune's processes from measuring at the same time.
#pragma once

#include "base/progress.h"

typedef struct pt_measuring_lock {
    int descriptor;
} pt_measuring_lock;

// Waits for its turn. The system releases the lock of a process that dies.
bool pt_measuring_lock_take(pt_measuring_lock *lock, const pt_progress *progress, pt_error *error);
void pt_measuring_lock_release(pt_measuring_lock *lock);
