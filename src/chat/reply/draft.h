// An assistant's message while it is written. All that is added goes to a sink too, so the parts
// always add up to the message.
#pragma once

#include "base/buffer.h"
#include "base/random.h"
#include "chat/reply/reply.h"

// Start it zeroed but for the first three fields.
typedef struct pt_draft {
    const pt_stops *stops; // NULL, or those that end the answer.
    pt_part_sink *sink;    // Or NULL.
    void *context;

    pt_buffer thinking;
    pt_buffer answer;
    size_t answer_sent; // The rest may be the start of a stop string.
    bool stopped;       // By one of them. Nothing more may be added.
    json_t *calls;
    pt_buffer arguments; // Of the last call.
    pt_random random;
    bool failed;
} pt_draft;

// The text is whole characters, or empty. A PT_PART_CALL starts a call.
void pt_draft_add(pt_draft *draft, pt_part_kind kind, pt_span text);

json_t *pt_draft_finish(pt_draft *draft, pt_error *error);
void pt_draft_free(pt_draft *draft);
