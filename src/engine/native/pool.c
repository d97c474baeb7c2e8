#include "engine/native/pool.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

// Longer than the gap between two tokens, and short enough to cost no battery.
static const double SPIN_SECONDS = 200e-6;
// Moving a thread costs about this much, so a shorter wait for it is not worth ending.
static const double PATIENCE_SECONDS = 100e-6;
static const double REPORT_SECONDS = 0.05;

enum { STACK_BYTES = 1 << 20, LINE = 64 };

typedef enum activity { WAITING, WORKING, ON_LOAN } activity;

typedef struct worker {
    alignas(LINE) _Atomic activity activity;
    pt_pool *pool;
    pthread_t thread;
    pid_t id;
    double item_seconds;  // Of its latest item in the open step.
    pthread_mutex_t loan; // Held while a core is being lent to this worker.
    int borrowed_cpu;
} worker;

struct pt_pool {
    // Items are numbered across all steps and runs, so a stale thread can claim nothing.
    alignas(LINE) _Atomic uint64_t next;
    _Atomic uint64_t done;
    _Atomic uint64_t limit;  // The end of the open step.
    _Atomic uint32_t events; // Counts steps opened and runs ended; sleepers wait on it.
    _Atomic uint32_t sleepers;
    _Atomic(const pt_step *) step; // NULL between runs.

    alignas(LINE) const pt_step *last_step;
    atomic_bool cancelled, closing, cores_refused;
    _Atomic size_t started;
    pt_cpu_set cpus;
    size_t threads;
    worker workers[];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb"); // `yield` does nothing on phone cores; this idles a few cycles.
#endif
}

static bool confine(pid_t thread, const pt_cpu_set *cpus) {
    return syscall(SYS_sched_setaffinity, thread, sizeof cpus->words, cpus->words) == 0;
}

static void join_cores(pt_pool *pool) {
    confine(0, &pool->cpus);
    pt_cpu_set granted = pt_cpu_set_allowed();
    if (!pt_cpu_set_equal(&granted, &pool->cpus))
        pool->cores_refused = true;
}

static void announce(pt_pool *pool) {
    pool->events++;
    if (pool->sleepers)
        syscall(SYS_futex, &pool->events, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void sleep_until_event(pt_pool *pool, uint32_t seen) {
    pool->sleepers++;
    syscall(SYS_futex, &pool->events, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    pool->sleepers--;
}

static void open_step(pt_pool *pool, const pt_step *step) {
    while (step <= pool->last_step && step->items == 0)
        step++;
    if (step <= pool->last_step) {
        pool->step = step;
        pool->limit += step->items;
    } else {
        pool->step = NULL;
    }
    announce(pool);
}

// A worker that holds up a step is on a slow core, or has lost its core to another program. The
// one that waits for it moves it to its own core, and sleeps.
static bool lend_core(pt_pool *pool, uint32_t seen) {
    int cpu = sched_getcpu();
    // Outside the team's cores the system has refused them, so a loan could not be undone.
    if (cpu < 0 || cpu >= PT_MAX_CPUS || !pt_cpu_set_has(&pool->cpus, (size_t)cpu))
        return false;
    pt_cpu_set here = {0};
    pt_cpu_set_add(&here, (size_t)cpu);
    for (worker *late = pool->workers; late < pool->workers + pool->threads; late++) {
        if (late->activity != WORKING || pthread_mutex_trylock(&late->loan) != 0)
            continue;
        activity expected = WORKING;
        bool lent = atomic_compare_exchange_strong(&late->activity, &expected, ON_LOAN);
        if (lent) {
            late->borrowed_cpu = cpu;
            confine(0, &here); // Or it would wake on the core that the other could not use.
            confine(late->id, &here);
        }
        pthread_mutex_unlock(&late->loan);
        if (lent) {
            sleep_until_event(pool, seen);
            confine(0, &pool->cpus);
            return true;
        }
    }
    return false;
}

static void return_core(worker *self) {
    pthread_mutex_lock(&self->loan);
    size_t cpu = (size_t)self->borrowed_cpu;
    pthread_mutex_unlock(&self->loan);
    pt_cpu_set others = self->pool->cpus;
    others.words[cpu / 64] &= ~((uint64_t)1 << cpu % 64);
    confine(0, &others);
    confine(0, &self->pool->cpus);
}

static void wait_for_event(worker *self, uint32_t seen) {
    pt_pool *pool = self->pool;
    double patience = pool->step ? PATIENCE_SECONDS + self->item_seconds : SPIN_SECONDS;
    self->item_seconds = 0;
    double start = pt_now();
    do {
        for (int spin = 0; spin < 32; spin++) {
            if (pool->events != seen)
                return;
            relax();
        }
    } while (pt_now() - start < patience);
    // Between runs, a lender would stay on one core until the next.
    if (!pool->step || !lend_core(pool, seen))
        sleep_until_event(pool, seen);
}

// Claims shrink towards the end of a step: long runs of memory first, then an even finish.
static size_t claim(pt_pool *pool, uint64_t *first, uint64_t *limit) {
    for (*first = pool->next; *first < (*limit = pool->limit);) {
        size_t count = pt_divide_up(*limit - *first, 2 * pool->threads);
        if (atomic_compare_exchange_weak(&pool->next, first, *first + count))
            return count;
    }
    return 0;
}

typedef struct reporter {
    const pt_progress_part *progress;
    const pt_step *first_step;
    double due;
    pt_error *error;
} reporter;

static void report_if_due(pt_pool *pool, reporter *to, const pt_step *step, double now) {
    if (!to || !to->progress || now < to->due || pool->cancelled)
        return;
    to->due = now + REPORT_SECONDS;
    double fraction =
        (double)(step - to->first_step) / (double)(pool->last_step + 1 - to->first_step);
    pool->cancelled = !pt_progress_part_report(to->progress, fraction, to->error);
}

// Does one claim's items. False when there is nothing to claim.
static bool work(worker *self, reporter *to) {
    pt_pool *pool = self->pool;
    if (pool->next >= pool->limit)
        return false;
    self->activity = WORKING;
    uint64_t first;
    uint64_t limit;
    size_t count = claim(pool, &first, &limit);
    if (count) {
        const pt_step *step = pool->step;
        size_t item = step->items - (limit - first);
        double start = pt_now();
        for (size_t i = 0; i < count && !pool->cancelled; i++)
            step->run(step->context, item + i, (size_t)(self - pool->workers));
        double now = pt_now();
        self->item_seconds = (now - start) / (double)count;
        report_if_due(pool, to, step, now);
        if (atomic_fetch_add(&pool->done, count) + count == limit)
            open_step(pool, step + 1);
    }
    if (atomic_exchange(&self->activity, WAITING) == ON_LOAN)
        return_core(self);
    return count > 0;
}

static void *serve(void *argument) {
    worker *self = argument;
    pt_pool *pool = self->pool;
    self->id = (pid_t)syscall(SYS_gettid);
    join_cores(pool);
    pool->started++;
    for (;;) {
        uint32_t seen = pool->events;
        if (pool->closing)
            return NULL;
        if (!work(self, NULL))
            wait_for_event(self, seen);
    }
}

bool pt_pool_run(pt_pool *pool, const pt_step *steps, size_t count,
                 const pt_progress_part *progress, pt_error *error) {
    if (count == 0)
        return true;
    worker *self = &pool->workers[0];
    self->id = (pid_t)syscall(SYS_gettid);
    pt_cpu_set own_cpus = pt_cpu_set_allowed();
    if (!pt_cpu_set_equal(&own_cpus, &pool->cpus))
        join_cores(pool);
    reporter to = {progress, steps, pt_now() + REPORT_SECONDS, error};
    pool->cancelled = false;
    pool->last_step = steps + count - 1;
    open_step(pool, steps);
    for (uint32_t seen = pool->events; pool->step; seen = pool->events)
        if (!work(self, &to))
            wait_for_event(self, seen);
    if (!pt_cpu_set_equal(&own_cpus, &pool->cpus))
        confine(0, &own_cpus);
    return !pool->cancelled;
}

// Signals stay with the program's own threads.
static int start_thread(worker *member) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&member->thread, &attributes, serve, member);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

pt_pool *pt_pool_create(const pt_team *team, pt_error *error) {
    size_t size = sizeof(pt_pool) + team->threads * sizeof(worker);
    pt_pool *pool = aligned_alloc(LINE, size);
    if (!pool) {
        pt_error_set(error, "out of memory for %zu threads", team->threads);
        return NULL;
    }
    memset(pool, 0, size);
    pool->cpus = pt_cpu_set_count(&team->cpus) ? team->cpus : pt_cpu_set_allowed();
    pool->threads = team->threads;
    for (size_t i = 0; i < team->threads; i++)
        pool->workers[i] = (worker){.pool = pool, .loan = PTHREAD_MUTEX_INITIALIZER};
    size_t count = 1;
    int failure = 0;
    while (count < team->threads && !(failure = start_thread(&pool->workers[count])))
        count++;
    while (pool->started < count - 1)
        sched_yield();
    if (failure) {
        pt_pool_free(pool);
        errno = failure;
        pt_error_set_errno(error, "cannot start %zu threads", team->threads);
        return NULL;
    }
    pt_pool_run(pool, &(pt_step){0}, 1, NULL, error); // Tries the cores on the caller too.
    return pool;
}

void pt_pool_free(pt_pool *pool) {
    if (!pool)
        return;
    pool->closing = true;
    announce(pool);
    for (size_t i = 1; i <= pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    free(pool);
}

bool pt_pool_cores_refused(const pt_pool *pool) {
    return pool->cores_refused;
}
