// Threads as the library starts them, and waiting on pt_now's clock.
#pragma once

#include <pthread.h>

#include "base/error.h"

// The thread blocks every signal, so that signals stay with the program's own threads.
bool pt_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *), void *context,
                     pt_error *error);

void pt_condition_init(pthread_cond_t *condition);

// `deadline` is by pt_now, or INFINITY. Like any wait on a condition, it may end early.
void pt_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline);
