#include "base/thread.h"

#include <errno.h>
#include <math.h>
#include <signal.h>

bool pt_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *context,
                     pt_error *error) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return !failure || PT_FAIL_ERRNO(error, "cannot start a thread");
}

void pt_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void pt_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline) {
    if (isinf(deadline)) {
        pthread_cond_wait(condition, lock);
        return;
    }
    double seconds = floor(deadline);
    struct timespec until = {(time_t)seconds, (long)((deadline - seconds) * 1e9)};
    pthread_cond_timedwait(condition, lock, &until);
}
