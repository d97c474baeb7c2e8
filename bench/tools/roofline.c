// The two ceilings of this machine, as JSON: bytes read a second from a mapped file, and int8
// multiply-adds a second (null without AVX-512 VNNI). One thread runs on each allowed core.
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"

enum { LINE = 64, READ_RUNS = 3, PEAK_RUNS = 5, PEAK_LOOPS = 5000000 };

typedef struct job {
    void (*work)(const struct job *job, size_t thread);
    size_t threads;
    const uint8_t *data;
    size_t span;    // Bytes in each stream.
    size_t streams; // For each thread.
    size_t ahead;   // How far to prefetch, or 0.
    pthread_barrier_t barrier;
} job;

typedef struct worker {
    pthread_t thread;
    job *job;
    size_t index;
    int cpu;
    double start, end;
} worker;

static void require(bool done, const char *what) {
    if (!done) {
        fprintf(stderr, "roofline: %s\n", what);
        exit(1);
    }
}

static void *run_worker(void *context) {
    worker *self = context;
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(self->cpu, &core);
    require(sched_setaffinity(0, sizeof core, &core) == 0, "cannot keep a thread on its core");
    pthread_barrier_wait(&self->job->barrier);
    self->start = pt_now();
    self->job->work(self->job, self->index);
    self->end = pt_now();
    return NULL;
}

// From the first thread's start to the last one's end.
static double time_job(job *task, const cpu_set_t *cores) {
    static worker workers[CPU_SETSIZE];
    pthread_barrier_init(&task->barrier, NULL, task->threads);
    size_t count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cores))
            continue;
        worker *next = &workers[count];
        *next = (worker){.job = task, .index = count++, .cpu = cpu};
        require(pthread_create(&next->thread, NULL, run_worker, next) == 0,
                "cannot start a thread");
    }
    double start = INFINITY;
    double end = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        start = fmin(start, workers[i].start);
        end = fmax(end, workers[i].end);
    }
    pthread_barrier_destroy(&task->barrier);
    return end - start;
}

static double best_rate(job *task, const cpu_set_t *cores, double amount, int runs) {
    double best = 0;
    for (int run = 0; run < runs; run++)
        best = fmax(best, amount / time_job(task, cores));
    return best;
}

// One load brings in a whole cache line.
static void read_streams(const job *task, size_t thread) {
    const size_t span = task->span;
    const size_t share = span * task->streams;
    const size_t ahead = task->ahead;
    const uint8_t *mine = task->data + thread * share;
    for (size_t offset = 0; offset < span; offset += LINE) {
        for (size_t at = offset; at < share; at += span) {
            if (ahead)
                __builtin_prefetch(mine + at + ahead);
            (void)*(const volatile uint8_t *)(mine + at);
        }
    }
}

static double read_rate(const pt_mapping *file, const cpu_set_t *cores) {
    job task = {.work = read_streams, .threads = CPU_COUNT(cores), .data = file->data};
    double best = 0;
    for (task.streams = 1; task.streams <= 4; task.streams *= 2) {
        task.span = file->size / task.threads / task.streams / LINE * LINE;
        double bytes = (double)(task.span * task.streams * task.threads);
        for (task.ahead = 0; task.ahead <= 2048; task.ahead += 2048)
            best = fmax(best, best_rate(&task, cores, bytes, READ_RUNS));
    }
    return best;
}

#ifdef __x86_64__
// Ten independent sums hide the instruction's latency.
__attribute__((target("avx512f,avx512vnni"))) static void multiply(const job *task, size_t thread) {
    (void)task;
    (void)thread;
    for (size_t i = 0; i < PEAK_LOOPS; i++)
        __asm__ volatile(".irp r,0,1,2,3,4,5,6,7,8,9\nvpdpbusd %%zmm30,%%zmm31,%%zmm\\r\n.endr" ::
                             : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
                               "xmm8", "xmm9");
}
#endif

// 0 if it cannot be measured here.
static double int8_peak(const cpu_set_t *cores) {
#ifdef __x86_64__
    job task = {.work = multiply, .threads = CPU_COUNT(cores)};
    if (__builtin_cpu_supports("avx512vnni"))
        return best_rate(&task, cores, 10.0 * 64 * PEAK_LOOPS * (double)task.threads, PEAK_RUNS);
#endif
    (void)cores;
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: roofline FILE\nFILE must be much larger than the caches.\n", stderr);
        return 2;
    }
    cpu_set_t cores;
    require(sched_getaffinity(0, sizeof cores, &cores) == 0, "cannot list the allowed cores");
    pt_mapping file;
    pt_error error = {0};
    require(pt_map_file(&file, argv[1], &error), error.message);
    printf("{\"bytes_per_second\": %.0f, ", read_rate(&file, &cores));
    pt_unmap_file(&file);
    double peak = int8_peak(&cores);
    if (peak > 0)
        printf("\"products_per_second\": %.0f}\n", peak);
    else
        puts("\"products_per_second\": null}");
    return 0;
}
