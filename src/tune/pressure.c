#include "tune/pressure.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/pages.h"
#include "base/random.h"

enum { PIECE_BYTES = 4 << 20, LEAST_BYTES = 16 << 20, RESERVE_BYTES = 256 << 20 };

static const double seconds_between_checks = 0.1;

struct pt_pressure {
    pt_pressure_size size;
    const char *root;
    pt_pages block;
    pthread_t threads[PT_MAX_PRESSURE_THREADS];
    size_t started;
    atomic_size_t taken; // Pieces, round and round the block.
    atomic_size_t written;
    atomic_bool stopping;
};

bool pt_pressure_choose(pt_pressure_size *size, const pt_device *device, pt_footprint model,
                        pt_error *error) {
    uint64_t reserve = pt_max(RESERVE_BYTES, device->memory.total_bytes / 20);
    uint64_t kept = pt_footprint_total(model) + reserve;
    uint64_t half =
        (device->memory.available_bytes - pt_min(kept, device->memory.available_bytes)) / 2;
    *size = (pt_pressure_size){
        .threads = pt_min(pt_divide_up(pt_device_usable_cpus(device), 2), PT_MAX_PRESSURE_THREADS),
        .bytes = pt_min(half, PT_MAX_PRESSURE_BYTES) / PIECE_BYTES * PIECE_BYTES,
        .floor_bytes = model.weights + reserve, // Mapped weights count as available.
    };
    return size->bytes >= LEAST_BYTES ||
           PT_FAIL(error,
                   "a load beside this model needs %.0f MB of memory, and %.0f MB are available",
                   (double)(kept + 2 * LEAST_BYTES) / 1e6,
                   (double)device->memory.available_bytes / 1e6);
}

// Random, so that a phone cannot compress it away.
static void write_piece(pt_pressure *load) {
    size_t piece = load->taken++;
    _Atomic uint64_t *words = (void *)(load->block.data + piece * PIECE_BYTES % load->block.size);
    pt_random random = {piece};
    // A thread that falls a whole round behind shares its piece with another.
    for (size_t i = 0; i < PIECE_BYTES / sizeof *words; i++)
        atomic_store_explicit(&words[i], pt_random_next(&random), memory_order_relaxed);
    load->written++;
}

static bool is_filling(const pt_pressure *load) {
    return load->written < load->block.size / PIECE_BYTES;
}

static void *press(void *context) {
    pt_pressure *load = context;
    for (double due = 0; !load->stopping;) {
        if (is_filling(load) || pt_now() >= due) {
            if (pt_memory_read(load->root).available_bytes < load->size.floor_bytes)
                break;
            due = pt_now() + seconds_between_checks;
        }
        write_piece(load);
    }
    load->stopping = true;
    madvise(load->block.data, load->block.size, MADV_DONTNEED);
    return NULL;
}

static bool start(pt_pressure *load, pt_error *error) {
    if (!pt_pages_allocate(&load->block, load->size.bytes, "the load", error))
        return false;
    for (; load->started < load->size.threads; load->started++)
        if (pthread_create(&load->threads[load->started], NULL, press, load) != 0)
            return PT_FAIL(error, "cannot start the load's threads");
    while (is_filling(load) && !load->stopping)
        usleep(10000);
    return pt_pressure_check(load, error);
}

pt_pressure *pt_pressure_start(pt_pressure_size size, const char *root, pt_error *error) {
    pt_pressure *load = pt_allocate(1, sizeof *load, error);
    if (!load)
        return NULL;
    load->size = size;
    load->root = root;
    if (start(load, error))
        return load;
    pt_pressure_stop(load);
    return NULL;
}

bool pt_pressure_check(const pt_pressure *load, pt_error *error) {
    return !load->stopping ||
           PT_FAIL(error, "the load let go, since the available memory fell below %.0f MB",
                   (double)load->size.floor_bytes / 1e6);
}

void pt_pressure_stop(pt_pressure *load) {
    if (!load)
        return;
    load->stopping = true;
    for (size_t i = 0; i < load->started; i++)
        pthread_join(load->threads[i], NULL);
    pt_pages_free(&load->block);
    free(load);
}
