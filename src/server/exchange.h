// One HTTP request and its answer. Each connection has a thread of its own, so a route may block.
#pragma once

#include "base/buffer.h"
#include "server/failure.h"

#define PT_JSON_TYPE "application/json"

// Takes a body that is too large for memory.
typedef struct pt_body_sink {
    void (*add)(void *context, pt_span piece);
    void (*close)(void *context); // Called once, however the request ends.
    void *context;
} pt_body_sink;

typedef struct pt_exchange {
    struct MHD_Connection *connection;
    const char *subpath; // The path from the route's '*' on.
    pt_buffer body;      // Empty if there is a sink.
    pt_body_sink sink;
    const char *origin; // NULL, or an allowed site that may read the answer.
    int stopping;       // A descriptor that becomes readable when the server stops.
    bool answered;
} pt_exchange;

// NULL when the request lacks it.
const char *pt_exchange_header(const pt_exchange *exchange, const char *name);
const char *pt_exchange_query(const pt_exchange *exchange, const char *name);

// A route gives one of these answers. If memory runs out, the connection is closed instead.
void pt_exchange_answer(pt_exchange *exchange, unsigned status, const char *type, pt_span body);
void pt_exchange_answer_json(pt_exchange *exchange, json_t *body); // It takes over the body.
void pt_exchange_fail(pt_exchange *exchange, pt_failure failure);
void pt_exchange_refuse_method(pt_exchange *exchange, const char *allowed);
void pt_exchange_allow_preflight(pt_exchange *exchange);

// One of our page's files, which a browser may keep for as long as its ETag holds.
void pt_exchange_answer_page(pt_exchange *exchange, const char *type, pt_span file);

typedef struct pt_event_source {
    // Blocks until it has bytes, and gives their count; 0 ends the stream.
    size_t (*read)(void *context, char *bytes, size_t room);
    void (*close)(void *context); // Called once, however the stream ends.
    void *context;
} pt_event_source;

// Server-sent events. `source` must last until it is closed.
void pt_exchange_stream(pt_exchange *exchange, pt_event_source *source);

// Sleeps until `descriptor` is readable. False when the client has left or the server is stopping.
bool pt_exchange_wait(const pt_exchange *exchange, int descriptor);

// Adds `value` as answers spell it, and releases it.
void pt_add_answer_json(pt_buffer *text, json_t *value);
