#include "chat/worker.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"

enum { STACK_BYTES = 8 << 20 }; // musl's default is too small for a template.

// The rest starts after a pause, in which the last reply goes out and a next request may come.
static const double pause_seconds = 0.05;
// While a model is loaded it is repeated, to notice when memory is short.
static const double rest_period_seconds = 10;

struct pt_worker {
    pt_worker_options options;
    pt_runner *runner;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work_came;
    pthread_cond_t job_ended;
    pt_job *queue;
    const pt_job *running;
    bool stale; // The model must be unloaded before the next job.
    bool stopping;
};

// The link that points to `job`; the queue's last link, which is NULL, if it is not there.
static pt_job **link_to(pt_worker *worker, const pt_job *job) {
    pt_job **link = &worker->queue;
    while (*link && *link != job)
        link = &(*link)->next;
    return link;
}

static bool nothing_waits(void *context, const char *task, double fraction) {
    (void)task;
    (void)fraction;
    pt_worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    bool is_free = !worker->queue && !worker->stale && !worker->stopping;
    pthread_mutex_unlock(&worker->lock);
    return is_free;
}

static void set_running(pt_worker *worker, const pt_job *job) {
    worker->running = job;
    if (worker->options.on_turn)
        worker->options.on_turn(worker->options.context);
}

static void run_job(pt_worker *worker) {
    pt_job *job = worker->queue;
    worker->queue = job->next;
    set_running(worker, job);
    pthread_mutex_unlock(&worker->lock);
    job->run(job->context, worker->runner);
    pthread_mutex_lock(&worker->lock);
    set_running(worker, NULL);
    pthread_cond_broadcast(&worker->job_ended);
}

// Returns when to rest again.
static double rest(pt_worker *worker, double unload_time) {
    pthread_mutex_unlock(&worker->lock);
    pt_progress until_needed = {nothing_waits, worker};
    pt_runner_rest(worker->runner, &until_needed);
    if (pt_now() >= unload_time && nothing_waits(worker, NULL, 0))
        pt_runner_unload(worker->runner);
    pthread_mutex_lock(&worker->lock);
    return pt_runner_setup(worker->runner) ? fmin(pt_now() + rest_period_seconds, unload_time)
                                           : INFINITY;
}

static void *work(void *context) {
    pt_worker *worker = context;
    double idle_seconds =
        worker->options.idle_seconds > 0 ? worker->options.idle_seconds : INFINITY;
    double rest_time = INFINITY;
    double unload_time = INFINITY;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        if (worker->stale) {
            worker->stale = false;
            pthread_mutex_unlock(&worker->lock);
            pt_runner_unload(worker->runner);
            pthread_mutex_lock(&worker->lock);
        } else if (worker->queue) {
            run_job(worker);
            rest_time = pt_now() + pause_seconds;
            unload_time = pt_now() + idle_seconds;
        } else if (pt_now() >= rest_time) {
            rest_time = rest(worker, unload_time);
        } else {
            pt_condition_wait_until(&worker->work_came, &worker->lock, rest_time);
        }
    }
    pthread_mutex_unlock(&worker->lock);
    pt_runner_unload(worker->runner);
    return NULL;
}

static void free_worker(pt_worker *worker) {
    pt_runner_free(worker->runner);
    pthread_cond_destroy(&worker->work_came);
    pthread_cond_destroy(&worker->job_ended);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

pt_worker *pt_worker_start(const pt_worker_options *options, pt_error *error) {
    pt_worker *worker = pt_allocate(1, sizeof *worker, error);
    if (!worker)
        return NULL;
    *worker = (pt_worker){.options = *options,
                          .runner = pt_runner_create(&options->runner, error),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    pt_condition_init(&worker->work_came);
    pt_condition_init(&worker->job_ended);
    if (worker->runner && pt_thread_start(&worker->thread, STACK_BYTES, work, worker, error))
        return worker;
    free_worker(worker);
    return NULL;
}

void pt_worker_stop(pt_worker *worker) {
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->work_came);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free_worker(worker);
}

bool pt_worker_submit(pt_worker *worker, pt_job *job, pt_error *error) {
    pthread_mutex_lock(&worker->lock);
    size_t ahead = worker->running != NULL;
    for (const pt_job *waiting = worker->queue; waiting; waiting = waiting->next)
        ahead++;
    bool has_room = ahead <= worker->options.queue_length;
    if (has_room) {
        job->next = NULL;
        *link_to(worker, NULL) = job;
        pthread_cond_signal(&worker->work_came);
    }
    pthread_mutex_unlock(&worker->lock);
    return has_room || PT_REFUSE(error, PT_CAUSE_BUSY, "the queue is full: it holds %zu requests",
                                 worker->options.queue_length);
}

static void wait_for(pt_worker *worker, pt_job *job, bool withdraw) {
    pthread_mutex_lock(&worker->lock);
    pt_job **link = link_to(worker, job);
    if (withdraw && *link)
        *link = job->next;
    while (worker->running == job || *link_to(worker, job))
        pthread_cond_wait(&worker->job_ended, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

void pt_worker_collect(pt_worker *worker, pt_job *job) {
    wait_for(worker, job, false);
}

void pt_worker_withdraw(pt_worker *worker, pt_job *job) {
    wait_for(worker, job, true);
}

void pt_worker_unload_soon(pt_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->stale = true;
    pthread_cond_signal(&worker->work_came);
    pthread_mutex_unlock(&worker->lock);
}

bool pt_worker_runs_another(pt_worker *worker, const pt_job *job) {
    pthread_mutex_lock(&worker->lock);
    bool runs = worker->running && worker->running != job;
    pthread_mutex_unlock(&worker->lock);
    return runs;
}
