// Threads that work through a list of steps. Each takes its own share of a step's items in order,
// which keeps its reads in one stream, and then takes over the ends of the others' shares. Whoever
// finishes a step opens the next, so no thread leads and none is waited for unless it holds an
// item.
#pragma once

#include "base/progress.h"
#include "engine/config.h"

typedef struct pt_pool pt_pool;

// Its items may run in any order and at once, but only after all those of the step before.
typedef struct pt_step {
    void (*run)(const void *context, size_t item, size_t worker);
    const void *context;
    size_t items; // Fewer than 2^32.
    // Optional: runs on each worker before its first item.
    void (*begin)(const void *context, size_t worker);
    // Optional: where an item starts reading, so that a waiting worker can prefetch its share.
    const uint8_t *(*reads)(const void *context, size_t item);
} pt_step;

// The thread that calls pt_pool_run is worker 0, and counts as one of the team's threads.
pt_pool *pt_pool_create(const pt_team *team, pt_error *error);
void pt_pool_free(pt_pool *pool);

// Whether the system gave any thread other cores than the team's.
bool pt_pool_cores_refused(const pt_pool *pool);

// Fails only when `progress` cancels, and then leaves some items undone.
bool pt_pool_run(pt_pool *pool, const pt_step *steps, size_t count,
                 const pt_progress_part *progress, pt_error *error);
