#include "tune/cold_start.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/native/weight_cache.h"
#include "tune/fit_setup.h"

bool pt_cold_start_finish(pt_cold_start *start, pt_engine *engine, double began,
                          const pt_progress *progress, pt_error *error) {
    pt_trial_times times;
    if (!pt_engine_measure(engine, &(pt_trial){.decode = 1}, progress, &times, error))
        return false;
    pt_samples_add(&start->milliseconds, 1e3 * (pt_now() - began));
    start->kind = pt_engine_describe(engine)->packed_now ? "packing" : "cache";
    return true;
}

// Only advice: pages stay if another process maps them, or if the folder is itself in memory.
static void drop_from_cache(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
}

static uint64_t bytes_from_storage(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_inblock * 512;
}

bool pt_cold_start_repeat(pt_cold_start *start, pt_engine **engine, pt_setup *setup,
                          size_t repetitions, const pt_progress *progress, pt_error *error) {
    pt_path packed;
    if (!pt_weight_cache_path(setup->folders.packed.text, setup->model.path.text, &packed, error))
        return false;
    uint64_t weights = pt_engine_describe(*engine)->decode_bytes;
    bool all_read = true;
    for (size_t i = 0; i < repetitions; i++) {
        const pt_progress *step =
            PT_SUBTASK(progress, "cold start", (double)i / (double)repetitions);
        pt_engine_close(*engine);
        drop_from_cache(setup->model.path.text);
        drop_from_cache(packed.text);
        uint64_t read_before = bytes_from_storage();
        double began = pt_now();
        pt_error unchanged;
        *engine = pt_fit_open(setup, (pt_fit_leeway){0}, &unchanged, step, error);
        if (!*engine || !pt_cold_start_finish(start, *engine, began, step, error))
            return false;
        all_read &= bytes_from_storage() - read_before >= weights / 10 * 9;
    }
    if (all_read && !pt_engine_describe(*engine)->packed_now)
        start->kind = "storage";
    return true;
}
