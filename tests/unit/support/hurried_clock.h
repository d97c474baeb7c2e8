// Replaces the library's clock in the one program that includes this. The pool reports progress
// only every 50 ms, so cancelling a tiny job from inside takes a clock that can jump.
#pragma once

#include <stdatomic.h>
#include <time.h>

#include "base/clock.h"
#include "base/progress.h"

static atomic_bool clock_hurries;

double pt_now(void) {
    static atomic_long skipped_seconds;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec + (skipped_seconds += clock_hurries)) + (double)now.tv_nsec / 1e9;
}

static bool count_down(void *reports_left, const char *task, double fraction) {
    (void)task, (void)fraction;
    return (*(size_t *)reports_left)-- > 0;
}

// Cancels once that many reports have passed.
static inline pt_progress cancelling_after(size_t *reports) {
    return (pt_progress){count_down, reports};
}
