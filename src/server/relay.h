// Runs a request's work on the worker, and carries what it writes to the client. The worker only
// adds to a buffer, so a slow client never holds it up. A client that leaves cancels its own work.
#pragma once

#include "chat/worker.h"
#include "server/exchange.h"

typedef struct pt_relay pt_relay;

typedef struct pt_relayed_work {
    // On the worker's thread. A failure gets its own status, or after an event it is the last one.
    bool (*run)(void *context, pt_runner *runner, pt_relay *relay, const pt_progress *progress,
                pt_error *error);
    void (*release)(void *context); // Called once, whether or not the work ran.
    void *context;
    bool streamed; // The answer is a stream of events, not one JSON document.
} pt_relayed_work;

void pt_relay_answer(pt_exchange *exchange, pt_worker *worker, pt_relayed_work work);

// The document, or an event. It takes over `value`; NULL stands for memory that ran out.
void pt_relay_send(pt_relay *relay, json_t *value);
void pt_relay_send_line(pt_relay *relay, const char *line);
