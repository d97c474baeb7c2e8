#include "engine/native/pool.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/thread.h"

// Longer than the gap between two tokens, and short enough to cost no battery.
static const double SPIN_SECONDS = 200e-6;
// Moving a thread costs about this much, so a shorter wait for it is not worth ending.
static const double PATIENCE_SECONDS = 100e-6;
static const double REPORT_SECONDS = 0.05;

enum {
    STACK_BYTES = 1 << 20,
    LINE = 64,
    ITEMS_PER_REPORT = 8,
    LOOKAHEAD_STEPS = 4,
    WARM_BYTES = 96 << 10, // Fits the second-level cache of a little core.
    WARM_BURST = 8 * LINE,
};

typedef enum activity { WAITING, WORKING, ON_LOAN } activity;

typedef struct worker {
    // Its unclaimed items: the first in the low half, and the end in the high half.
    alignas(LINE) _Atomic uint64_t share;

    alignas(LINE) _Atomic activity activity;
    pt_pool *pool;
    pthread_t thread;
    pid_t id;
    double item_seconds;  // Of its items in the open step.
    pthread_mutex_t loan; // Held while a core is being lent to this worker.
    int borrowed_cpu;
    const uint8_t *upcoming; // What it will read first in a coming step.
    size_t warmed;           // How much of that it has prefetched.
} worker;

struct pt_pool {
    alignas(LINE) _Atomic size_t unfinished; // Items of the open step.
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

static size_t index_of(const worker *self) {
    return (size_t)(self - self->pool->workers);
}

static size_t share_start(const pt_pool *pool, const pt_step *step, size_t index) {
    return step->items * index / pool->threads;
}

static void open_step(pt_pool *pool, const pt_step *step) {
    while (step <= pool->last_step && step->items == 0)
        step++;
    if (step > pool->last_step) {
        pool->step = NULL;
        announce(pool);
        return;
    }
    // Once the last share is out, the run may end and its steps be gone.
    pt_step opened = *step;
    atomic_store_explicit(&pool->step, step, memory_order_relaxed);
    atomic_store_explicit(&pool->unfinished, opened.items, memory_order_relaxed);
    for (size_t i = 0; i < pool->threads; i++) {
        uint64_t first = share_start(pool, &opened, i);
        uint64_t end = share_start(pool, &opened, i + 1);
        if (first < end)
            atomic_store_explicit(&pool->workers[i].share, end << 32 | first, memory_order_release);
    }
    announce(pool);
}

// Only while the worker holds an item of `step`, which keeps the run's steps alive.
static void look_ahead(worker *self, const pt_step *step) {
    const pt_pool *pool = self->pool;
    size_t later = pt_min(LOOKAHEAD_STEPS, (size_t)(pool->last_step - step));
    for (const pt_step *next = step + 1; next <= step + later; next++) {
        if (!next->reads || next->items == 0)
            continue;
        const uint8_t *start = next->reads(next->context, share_start(pool, next, index_of(self)));
        if (start != self->upcoming)
            self->warmed = 0;
        self->upcoming = start;
        return;
    }
}

static bool warm_upcoming(worker *self) {
    if (!self->upcoming || self->warmed >= WARM_BYTES)
        return false;
    for (size_t end = self->warmed + WARM_BURST; self->warmed < end; self->warmed += LINE)
        __builtin_prefetch(self->upcoming + self->warmed, 0, 2);
    return true;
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
            if (!warm_upcoming(self))
                relax();
        }
    } while (pt_now() - start < patience);
    // Between runs, a lender would stay on one core until the next.
    if (!pool->step || !lend_core(pool, seen))
        sleep_until_event(pool, seen);
}

// Takes one item from the front of the worker's own share, or else a third from the back of
// another's. A share that is not empty always belongs to the open step.
static size_t claim(worker *self, size_t *first) {
    pt_pool *pool = self->pool;
    for (size_t i = 0; i < pool->threads; i++) {
        worker *owner = &pool->workers[(index_of(self) + i) % pool->threads];
        for (uint64_t share = owner->share; (uint32_t)share < share >> 32;) {
            uint64_t end = share >> 32;
            uint64_t count = i ? pt_divide_up(end - (uint32_t)share, 3) : 1;
            *first = i ? end - count : (uint32_t)share;
            if (atomic_compare_exchange_weak(&owner->share, &share,
                                             i ? share - (count << 32) : share + 1))
                return count;
        }
    }
    return 0;
}

typedef struct reporter {
    const pt_progress_part *progress;
    const pt_step *first_step;
    double due;
    pt_error *error;
} reporter;

static void report_if_due(pt_pool *pool, reporter *to) {
    double now = pt_now();
    if (now < to->due || pool->cancelled)
        return;
    to->due = now + REPORT_SECONDS;
    double fraction =
        (double)(pool->step - to->first_step) / (double)(pool->last_step + 1 - to->first_step);
    pool->cancelled = !pt_progress_part_report(to->progress, fraction, to->error);
}

// Does items of the open step until none is left to claim. False if there was none.
static bool work(worker *self, reporter *to) {
    pt_pool *pool = self->pool;
    self->activity = WORKING;
    double start = pt_now();
    size_t done = 0;
    for (size_t item, count; (count = claim(self, &item));) {
        const pt_step *step = pool->step;
        if (done == 0 && step->begin && !pool->cancelled)
            step->begin(step->context, index_of(self));
        for (size_t end = item + count; item < end; item++) {
            if (!pool->cancelled)
                step->run(step->context, item, index_of(self));
            if (done++ % ITEMS_PER_REPORT == 0 && to)
                report_if_due(pool, to);
        }
    }
    if (done) {
        const pt_step *step = pool->step;
        self->item_seconds = (pt_now() - start) / (double)done;
        look_ahead(self, step);
        warm_upcoming(self);
        if (atomic_fetch_sub(&pool->unfinished, done) == done)
            open_step(pool, step + 1);
    }
    if (atomic_exchange(&self->activity, WAITING) == ON_LOAN)
        return_core(self);
    return done > 0;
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
        if (!work(self, progress ? &to : NULL))
            wait_for_event(self, seen);
    if (!pt_cpu_set_equal(&own_cpus, &pool->cpus))
        confine(0, &own_cpus);
    return !pool->cancelled;
}

pt_pool *pt_pool_create(const pt_team *team, pt_error *error) {
    size_t size = sizeof(pt_pool) + team->threads * sizeof(worker);
    pt_pool *pool;
    if (posix_memalign((void **)&pool, LINE, size) != 0) { // Termux has no aligned_alloc.
        pt_error_set(error, "out of memory for %zu threads", team->threads);
        return NULL;
    }
    memset(pool, 0, size);
    pool->cpus = pt_cpu_set_count(&team->cpus) ? team->cpus : pt_cpu_set_allowed();
    pool->threads = team->threads;
    for (size_t i = 0; i < team->threads; i++)
        pool->workers[i] = (worker){.pool = pool, .loan = PTHREAD_MUTEX_INITIALIZER};
    size_t count = 1;
    while (count < team->threads && pt_thread_start(&pool->workers[count].thread, STACK_BYTES,
                                                    serve, &pool->workers[count], error))
        count++;
    while (pool->started < count - 1)
        sched_yield();
    if (count < team->threads) {
        pt_pool_free(pool);
        pt_error_prefix(error, "cannot run %zu threads", team->threads);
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
