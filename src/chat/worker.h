// The thread that owns the runner, and the queue of jobs for it. Any thread may call these.
#pragma once

#include "chat/runner.h"

typedef struct pt_worker pt_worker;

typedef struct pt_worker_options {
    pt_runner_options runner;
    size_t queue_length; // The most jobs that may wait behind the running one.
    double idle_seconds; // After which the model is unloaded; 0 for never.
    void (*on_turn)(
        void *context); // NULL, or told that a job has begun or ended. It must not wait.
    void *context;
} pt_worker_options;

// The thread blocks every signal.
pt_worker *pt_worker_start(const pt_worker_options *options, pt_error *error);

// Every job must have been collected.
void pt_worker_stop(pt_worker *worker);

typedef struct pt_job {
    void (*run)(void *context, pt_runner *runner); // On the worker's thread.
    void *context;
    struct pt_job *next; // The worker's own.
} pt_job;

// Fails with PT_CAUSE_BUSY when the queue is full. The runner's rest yields to a job at once.
bool pt_worker_submit(pt_worker *worker, pt_job *job, pt_error *error);

// Waits until a job has run. After either of these the worker no longer touches it.
void pt_worker_collect(pt_worker *worker, pt_job *job);

// The same, but a job that has not started never will. To end one that runs, cancel its progress.
void pt_worker_withdraw(pt_worker *worker, pt_job *job);

// After its settings or its file have changed: the model is unloaded before the next job starts.
void pt_worker_unload_soon(pt_worker *worker);

bool pt_worker_runs_another(pt_worker *worker, const pt_job *job);
