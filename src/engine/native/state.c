#include "engine/native/state.h"

#include <math.h>
#include <stdlib.h>

#include "engine/native/recurrence.h"

// A span of positions may start anywhere in a block.
static size_t blocks_over(size_t positions) {
    return pt_divide_up(positions, PT_KV_BLOCK) + 1;
}

// A context so short that a ring and its snapshots would save nothing is kept whole.
static size_t plan_ring(const pt_model *model, const pt_config *config) {
    size_t window = model->plan.window.size;
    size_t ring = blocks_over(window + config->batch);
    bool saves = ring + PT_SNAPSHOTS * blocks_over(window) < config->context / PT_KV_BLOCK;
    return strchr(model->plan.mixers, PT_MIX_WINDOW) && saves ? ring : 0;
}

static pt_layer_state divide_layer(pt_state *state, pt_arena *from, const pt_config *config,
                                   size_t index) {
    const pt_layer *layer = &state->model->layers[index];
    pt_layer_state own = {.start = state->recurrent_bytes / sizeof(float)};
    if (pt_is_recurrent(layer->plan.mixer)) {
        pt_recurrence kind = pt_recurrence_of(&state->model->plan);
        state->recurrent_bytes += kind.parts * kind.part_floats * sizeof(float);
        own.drafted =
            pt_take_rows(from, PT_SHORT_BATCH, pt_layer_input_start(layer, PT_MIXER_INPUTS));
    } else if (layer->plan.keeper == index) {
        pt_kv_cache *cache = &own.cache;
        *cache = pt_kv_cache_plan(&layer->plan, config->kv_type, config->context);
        if (layer->plan.mixer == PT_MIX_WINDOW && state->ring_blocks) {
            cache->is_ring = true;
            cache->blocks = state->ring_blocks;
            state->ring_block_bytes += cache->streams * cache->block_bytes;
        }
        cache->data = pt_take(from, cache->streams * cache->blocks, cache->block_bytes);
    }
    return own;
}

static void divide(pt_state *state, pt_arena *from, const pt_config *config) {
    const pt_model *model = state->model;
    state->ring_blocks = plan_ring(model, config);
    for (size_t index = 0; index < model->plan.layers; index++) {
        pt_layer_state own = divide_layer(state, from, config, index);
        if (state->layers)
            state->layers[index] = own;
    }
    state->recurrent = pt_take(from, state->recurrent_bytes, 1);
    state->before_pass = pt_take(from, state->recurrent_bytes, 1);
    size_t largest =
        state->recurrent_bytes + blocks_over(model->plan.window.size) * state->ring_block_bytes;
    for (size_t i = 0; i < PT_SNAPSHOTS; i++)
        state->snapshots[i].data = pt_take(from, largest, 1);
}

size_t pt_state_bytes(const pt_model *model, const pt_config *config) {
    pt_arena sizing = {0};
    divide(&(pt_state){.model = model}, &sizing, config);
    return sizing.used;
}

bool pt_state_create(pt_state *state, const pt_model *model, const pt_config *config,
                     pt_error *error) {
    *state = (pt_state){.model = model,
                        .layers = pt_allocate(model->plan.layers, sizeof(pt_layer_state), error)};
    if (!state->layers ||
        !pt_pages_allocate(&state->pages, pt_state_bytes(model, config), "the KV cache", error))
        return false;
    divide(state, &(pt_arena){state->pages.data, 0}, config);
    return true;
}

void pt_state_free(pt_state *state) {
    free(state->layers);
    pt_pages_free(&state->pages);
}

void pt_state_release(pt_state *state) {
    pt_state_rewind(state, 0);
    pt_pages_release(&state->pages);
}

size_t pt_snapshot_bytes(const pt_state *state, size_t position) {
    size_t blocks =
        pt_divide_up(position, PT_KV_BLOCK) - pt_window_start(state->model, position) / PT_KV_BLOCK;
    return state->recurrent_bytes + blocks * state->ring_block_bytes;
}

// One block of one ring, and its place in a snapshot.
typedef struct ring_block {
    const pt_kv_cache *cache;
    size_t first; // Position.
    uint8_t *live, *copy;
} ring_block;

static void visit_rings(const pt_state *state, pt_snapshot snapshot,
                        void (*visit)(const ring_block *block, const void *context),
                        const void *context) {
    ring_block block = {.copy = snapshot.data + state->recurrent_bytes};
    size_t index = pt_window_start(state->model, snapshot.position) / PT_KV_BLOCK;
    for (; state->ring_blocks && index * PT_KV_BLOCK < snapshot.position; index++) {
        block.first = index * PT_KV_BLOCK;
        for (size_t layer = 0; layer < state->model->plan.layers; layer++) {
            block.cache = &state->layers[layer].cache;
            for (size_t stream = 0; block.cache->is_ring && stream < block.cache->streams;
                 stream++) {
                block.live = pt_kv_block_start(block.cache, stream, index);
                visit(&block, context);
                block.copy += block.cache->block_bytes;
            }
        }
    }
}

static void copy_out(const ring_block *block, const void *context) {
    (void)context;
    memcpy(block->copy, block->live, block->cache->block_bytes);
}

static void copy_in(const ring_block *block, const void *context) {
    (void)context;
    memcpy(block->live, block->copy, block->cache->block_bytes);
}

typedef struct cleaning {
    const pt_kernels *kernels;
    size_t first, end; // The positions to keep.
} cleaning;

static void clean(const ring_block *block, const void *context) {
    const cleaning *job = context;
    for (size_t slot = 0; slot < PT_KV_BLOCK; slot++)
        if (block->first + slot < job->first || block->first + slot >= job->end)
            pt_kv_clear(block->cache, job->kernels, block->copy, slot);
}

void pt_snapshot_clean(const pt_state *state, const pt_kernels *kernels, pt_snapshot snapshot) {
    cleaning job = {kernels, pt_window_start(state->model, snapshot.position), snapshot.position};
    visit_rings(state, snapshot, clean, &job);
}

void pt_state_begin_pass(pt_state *state, size_t end, bool undoable) {
    if (undoable)
        memcpy(state->before_pass, state->recurrent, state->recurrent_bytes);
    state->position = SIZE_MAX;
    size_t span = state->ring_blocks * PT_KV_BLOCK;
    if (span && end > span)
        state->oldest = pt_max(state->oldest, end - span);
}

void pt_state_undo_pass(pt_state *state, size_t first) {
    memcpy(state->recurrent, state->before_pass, state->recurrent_bytes);
    state->position = first;
}

// The pass itself has copied the recurrent floats, as it went by each snapshot's position.
void pt_state_end_pass(pt_state *state, size_t first, size_t certain) {
    state->position = certain;
    for (size_t i = 0; i < state->snapshot_count; i++)
        if (state->snapshots[i].position > first && state->snapshots[i].position <= certain)
            visit_rings(state, state->snapshots[i], copy_out, NULL);
}

static bool holds(const pt_state *state, size_t position) {
    return (!state->recurrent_bytes || state->position == position) &&
           (!state->ring_blocks || pt_window_start(state->model, position) >= state->oldest);
}

static size_t snapshots_up_to(const pt_state *state, size_t position) {
    size_t count = state->snapshot_count;
    while (count && state->snapshots[count - 1].position > position)
        count--;
    return count;
}

size_t pt_state_reach(const pt_state *state, size_t wanted) {
    size_t count = snapshots_up_to(state, wanted);
    return holds(state, wanted) ? wanted : count ? state->snapshots[count - 1].position : 0;
}

size_t pt_state_rewind(pt_state *state, size_t wanted) {
    size_t count = snapshots_up_to(state, wanted);
    state->last_is_provisional &= count == state->snapshot_count;
    state->snapshot_count = count;
    if (holds(state, wanted))
        return state->position = wanted;
    if (count == 0)
        return state->position = state->oldest = 0;
    pt_snapshot last = state->snapshots[count - 1];
    memcpy(state->recurrent, last.data, state->recurrent_bytes);
    visit_rings(state, last, copy_in, NULL);
    state->oldest = pt_window_start(state->model, last.position);
    return state->position = last.position;
}

// The first stays, since other chats start the same, and so does the last. Of the others, the one
// goes that saves the least reading for its distance, so that they thin out with age.
static void evict(pt_state *state, size_t next) {
    pt_snapshot *all = state->snapshots;
    size_t weakest = 1;
    double least = INFINITY;
    for (size_t i = 1; i + 1 < PT_SNAPSHOTS; i++) {
        double worth =
            (double)(all[i].position - all[i - 1].position) / (double)(next - all[i].position);
        if (worth < least) {
            least = worth;
            weakest = i;
        }
    }
    pt_snapshot freed = all[weakest];
    memmove(all + weakest, all + weakest + 1, (PT_SNAPSHOTS - 1 - weakest) * sizeof *all);
    all[--state->snapshot_count] = freed;
}

static pt_snapshot add_snapshot(pt_state *state, size_t position) {
    if (state->snapshot_count == PT_SNAPSHOTS)
        evict(state, position);
    state->snapshots[state->snapshot_count].position = position;
    return state->snapshots[state->snapshot_count++];
}

void pt_state_mark(pt_state *state, size_t position, bool provisional) {
    if (!pt_state_needs_snapshots(state) || position == 0)
        return;
    size_t count = state->snapshot_count;
    if (count && state->snapshots[count - 1].position >= position) {
        state->last_is_provisional &= provisional;
        return;
    }
    if (provisional && state->last_is_provisional)
        state->snapshot_count--;
    state->last_is_provisional = provisional;
    pt_snapshot added = add_snapshot(state, position);
    if (position == state->position) {
        memcpy(added.data, state->recurrent, state->recurrent_bytes);
        visit_rings(state, added, copy_out, NULL);
    }
}

void pt_state_adopt(pt_state *state, size_t position, const void *data) {
    memcpy(add_snapshot(state, position).data, data, pt_snapshot_bytes(state, position));
    state->position = state->oldest = SIZE_MAX; // So that the next rewind loads one.
}
