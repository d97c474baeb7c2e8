// What a model remembers of a text, and how it goes back in it.
//
// Plain attention keeps every position, so going back is forgetting. A window keeps a ring of the
// last ones, and a recurrent layer only their sum; those two go back to a snapshot.
#pragma once

#include "base/pages.h"
#include "engine/native/arena.h"
#include "engine/native/kv_cache.h"

enum { PT_SNAPSHOTS = 4 };

typedef struct pt_layer_state {
    pt_kv_cache cache; // Has no streams in a layer that is recurrent, or that shares.
    size_t start;      // Of a recurrent layer's floats, among those of all layers.
    pt_rows drafted;   // Its inputs in a batch with a draft, kept until that is confirmed.
} pt_layer_state;

// The recurrent floats, then for each block of the window that block of every ring.
typedef struct pt_snapshot {
    size_t position;
    uint8_t *data;
} pt_snapshot;

typedef struct pt_state {
    const pt_model *model;
    pt_layer_state *layers;
    float *recurrent;
    float *before_pass; // A copy of them, while a pass may be cancelled.
    size_t recurrent_bytes;
    size_t ring_blocks;      // Zero unless the windows are rings.
    size_t ring_block_bytes; // Of one block of every ring.

    size_t position; // What the recurrent floats have read; SIZE_MAX after a pass was cut short.
    size_t oldest;   // The first position that the rings still hold.
    pt_snapshot snapshots[PT_SNAPSHOTS]; // Rising. One past `position` is still to be taken.
    size_t snapshot_count;
    bool last_is_provisional;
    pt_pages pages;
} pt_state;

// `config` has its context filled in.
size_t pt_state_bytes(const pt_model *model, const pt_config *config);

// Free it even after a failure.
bool pt_state_create(pt_state *state, const pt_model *model, const pt_config *config,
                     pt_error *error);
void pt_state_free(pt_state *state);

// Forgets all, and gives the system its memory.
void pt_state_release(pt_state *state);

static inline bool pt_state_needs_snapshots(const pt_state *state) {
    return state->recurrent_bytes || state->ring_blocks;
}

// The first position that a query at `position` sees through the window.
static inline size_t pt_window_start(const pt_model *model, size_t position) {
    return position + 1 - pt_min(model->plan.window.size, position + 1);
}

// Around a pass that writes the positions from `first` up to `end`, of which those before `certain`
// will stay. One that is `undoable` first copies what it would spoil.
void pt_state_begin_pass(pt_state *state, size_t end, bool undoable);
void pt_state_undo_pass(pt_state *state, size_t first);
void pt_state_end_pass(pt_state *state, size_t first, size_t certain);

// The last position, up to `wanted`, that it can go back to; and going there.
size_t pt_state_reach(const pt_state *state, size_t wanted);
size_t pt_state_rewind(pt_state *state, size_t wanted);

// Asks for a snapshot at the present position or a later one. A provisional one gives way to the
// next provisional one, so that a text read in pieces leaves only its end.
void pt_state_mark(pt_state *state, size_t position, bool provisional);

size_t pt_snapshot_bytes(const pt_state *state, size_t position);

// Clears what its blocks hold outside the window, which may be another text's.
void pt_snapshot_clean(const pt_state *state, const pt_kernels *kernels, pt_snapshot snapshot);

// After a rewind to 0: adds a snapshot that was saved, later than those before.
void pt_state_adopt(pt_state *state, size_t position, const void *data);
