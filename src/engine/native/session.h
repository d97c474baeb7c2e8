// A model running under one config, and the text that it has read.
#pragma once

#include "engine/engine.h"
#include "engine/native/pass.h"

enum { PT_LONG_BATCH = PT_SHORT_BATCH + 1 }; // The fewest tokens that take prefill's arithmetic.

typedef struct pt_session {
    pt_config config; // With every default filled in.
    pt_pool *prefill_pool;
    pt_pool *decode_pool; // The same pool when the teams are the same.
    pt_pass pass;
    pt_tokens text; // What the state holds. It has room for the whole context.
} pt_session;

pt_session *pt_session_create(const pt_model *model, const pt_config *config, pt_error *error);
void pt_session_free(pt_session *session);

// What a session would take, without the weights.
pt_footprint pt_session_footprint(const pt_model *model, const pt_config *config);

// Forgets the text, and gives the system the memory that reading it took.
void pt_session_release(pt_session *session);

// Forgets all but the start that the text shares with `tokens`, or all but as much of that as the
// state can go back to, and returns the length that is left.
size_t pt_session_keep_shared(pt_session *session, pt_tokens tokens);

typedef struct pt_reading {
    pt_tokens tokens; // They must fit in the context.
    size_t wanted;    // How many of the last tokens need logits.
    void (*on_logits)(void *context, size_t position, const float *logits); // May be NULL.
    void *context;
    const char *task;
    size_t drafted; // The last tokens of one short batch, which join the text only when confirmed.
} pt_reading;

// Adds tokens to the text. A cancelled reading keeps the long batches that it finished.
bool pt_session_read(pt_session *session, const pt_reading *reading, const pt_progress *progress,
                     pt_error *error);

// Adds the first `count` of the last reading's drafted tokens to the text. Call it at most once.
void pt_session_confirm(pt_session *session, size_t count);

// The logits of one of the tokens that a reading wanted them for, if those were at most a short
// batch.
static inline float *pt_session_logits(const pt_session *session, size_t row) {
    return pt_row(session->pass.work.logits, row);
}
