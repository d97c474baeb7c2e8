// An HTTP server: it guards each request, finds its route, and only then reads its body.
#pragma once

#include "server/exchange.h"
#include "server/guard.h"

enum {
    PT_MAX_CONNECTIONS = 128,
    PT_MAX_HEADER_BYTES = 64 << 10,
    PT_IDLE_CONNECTION_SECONDS = 60,
};

typedef struct pt_route {
    const char *method; // A GET route answers HEAD too.
    const char *path;   // Its first '/' may be left out, and a '*' stands for any text.
    void (*answer)(void *context, pt_exchange *exchange);
    size_t max_body;
    bool needs_no_key;
    void *context; // NULL for the site's.
    // NULL, or called before the body, to give the exchange a sink.
    void (*expect)(void *context, pt_exchange *exchange);
} pt_route;

// All that it points to must outlive the server.
typedef struct pt_site {
    const pt_route *routes; // The first that matches counts.
    size_t route_count;
    void *context; // For the routes.
    pt_guard guard;
} pt_site;

typedef struct pt_http_server pt_http_server;

// It takes over `socket`, which listens, unless it fails. Its threads block every signal.
pt_http_server *pt_http_server_start(int socket, const pt_site *site, pt_error *error);

// Ends each pt_exchange_wait, and gives those requests a moment to say so to their clients.
void pt_http_server_stop(pt_http_server *server);
