#include "tune/ceilings.h"

#include <math.h>
#include <stdalign.h>

#include "base/clock.h"
#include "base/pages.h"
#include "base/random.h"
#include "engine/native/pool.h"
#include "kernels/kernels.h"
#include "tune/plan.h"

enum { PIECE_BYTES = 1 << 20, MOST_PIECES = 256, TOKENS = 96, PRODUCTS_AN_ITEM = 4, RUNS = 3 };

static const double shortest_run = 0.02; // Seconds.

typedef struct workload {
    pt_pool *pool;
    pt_pages buffer;
    pt_kernels kernels;
    pt_row_scale row_scales[TOKENS];
    alignas(PT_CACHE_LINE) float column_scales[PT_CHUNK_ROWS];
} workload;

static uint64_t *piece_of(const workload *work, size_t item) {
    return (uint64_t *)(work->buffer.data + item * PIECE_BYTES % work->buffer.size);
}

// Until it is written, every page is the same page of zeros.
static void fill_piece(const void *context, size_t item, size_t worker) {
    (void)worker;
    uint64_t *words = piece_of(context, item);
    pt_random random = {item};
    memset(words, 1, PIECE_BYTES);
    for (size_t i = 0; item == 0 && i < PIECE_BYTES / sizeof *words; i++)
        words[i] = pt_random_next(&random) & 0x3f3f3f3f3f3f3f3f;
}

static void read_piece(const void *context, size_t item, size_t worker) {
    (void)worker;
    const volatile uint64_t *words = piece_of(context, item);
    for (size_t i = 0; i < PIECE_BYTES / sizeof *words; i += PT_CACHE_LINE / sizeof *words)
        (void)words[i];
}

// The codes are the first piece's.
static void multiply(const void *context, size_t item, size_t worker) {
    (void)item;
    (void)worker;
    const workload *work = context;
    uint8_t *codes = work->buffer.data;
    alignas(PT_CACHE_LINE) float results[TOKENS * PT_CHUNK_ROWS];
    const pt_panel panel = {.codes = codes, .scales = work->column_scales, .upcoming = codes};
    const pt_int8_rows rows = {(int8_t *)codes + PT_GROUP_COLUMNS * PT_CHUNK_ROWS,
                               (pt_row_scale *)work->row_scales, PT_GROUP_COLUMNS};
    for (size_t i = 0; i < PRODUCTS_AN_ITEM; i++)
        work->kernels.multiply_panel(&panel, &rows,
                                     &(pt_output){results, PT_CHUNK_ROWS, TOKENS, false});
}

// Items a second. A run that is too short to time is done again with twice the items.
static bool find_rate(workload *work, pt_step step, double *rate, pt_error *error) {
    *rate = 0;
    for (size_t runs = 0; runs < RUNS;) {
        double start = pt_now();
        if (!pt_pool_run(work->pool, &step, 1, &(pt_progress_part){0}, error))
            return false;
        double seconds = pt_now() - start;
        if (seconds < shortest_run) {
            step.items *= 2;
        } else {
            *rate = fmax(*rate, (double)step.items / seconds);
            runs++;
        }
    }
    return true;
}

static bool measure(workload *work, pt_ceilings *ceilings, pt_error *error) {
    size_t pieces = work->buffer.size / PIECE_BYTES;
    double reads;
    double products;
    pt_prefer_huge_pages(work->buffer.data, work->buffer.size); // As the weights do.
    if (!pt_pool_run(work->pool, &(pt_step){.run = fill_piece, .context = work, .items = pieces}, 1,
                     &(pt_progress_part){0}, error) ||
        !find_rate(work, (pt_step){.run = read_piece, .context = work, .items = pieces}, &reads,
                   error) ||
        !find_rate(work, (pt_step){.run = multiply, .context = work, .items = ceilings->threads},
                   &products, error))
        return false;
    ceilings->bytes_per_second = reads * PIECE_BYTES;
    ceilings->int8_ops_per_second =
        products * PRODUCTS_AN_ITEM * 2 * TOKENS * PT_GROUP_COLUMNS * PT_CHUNK_ROWS;
    return true;
}

bool pt_ceilings_measure(const pt_device *device, pt_ceilings *ceilings, pt_error *error) {
    size_t pieces = pt_min(MOST_PIECES, device->memory.available_bytes / 4 / PIECE_BYTES);
    if (pieces < MOST_PIECES / 4)
        return PT_FAIL(error, "%d MiB of memory must be available", MOST_PIECES);
    pt_config config = pt_default_config(device);
    *ceilings = (pt_ceilings){.tier = config.tier,
                              .threads = config.prefill.threads,
                              .buffer_bytes = pieces * PIECE_BYTES};
    workload work = {0};
    pt_kernels_init(&work.kernels, config.tier);
    for (size_t i = 0; i < TOKENS; i++)
        work.row_scales[i].scale = work.column_scales[i % PT_CHUNK_ROWS] = 1;
    work.pool = pt_pool_create(&config.prefill, error);
    bool measured =
        work.pool &&
        pt_pages_allocate(&work.buffer, ceilings->buffer_bytes, "the bandwidth test", error) &&
        measure(&work, ceilings, error);
    pt_pages_free(&work.buffer);
    pt_pool_free(work.pool);
    return measured;
}
