#include "server/http.h"

#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

// musl's default stack is too small for the deepest JSON that Jansson reads.
enum { STACK_BYTES = 1 << 20, PARTING_SECONDS = 2 };

struct pt_http_server {
    pt_site site;
    struct MHD_Daemon *daemon;
    int stopping;
    atomic_size_t open_requests;
};

typedef struct request {
    pt_exchange exchange;
    const pt_route *route; // NULL once the request is refused.
    uint64_t received;
} request;

static bool refuse(pt_exchange *exchange, unsigned status, const char *code, const char *message) {
    pt_exchange_fail(exchange, (pt_failure){status, code, .message = message});
    return false;
}

static bool check_sender(const pt_guard *guard, pt_exchange *exchange) {
    const char *host = pt_exchange_header(exchange, "Host");
    const char *origin = pt_exchange_header(exchange, "Origin");
    if (!pt_guard_allows_host(guard, host))
        return refuse(exchange, MHD_HTTP_FORBIDDEN, "host_not_allowed",
                      "the Host header must be localhost, an address, or a name given with "
                      "--allow-host");
    if (!pt_guard_allows_origin(guard, origin, host))
        return refuse(exchange, MHD_HTTP_FORBIDDEN, "origin_not_allowed",
                      "another site's page may call this server only if its origin is given with "
                      "--allow-origin");
    exchange->origin = origin;
    return true;
}

// The path from the pattern's '*' on, or NULL if it does not match.
static const char *match(const char *pattern, const char *path) {
    path += *pattern != '/' && *path == '/';
    size_t fixed = strcspn(pattern, "*");
    if (strncmp(pattern, path, fixed) != 0)
        return NULL;
    const char *rest = path + fixed;
    if (!pattern[fixed])
        return *rest ? NULL : rest;
    const char *end = pattern + fixed + 1;
    bool ends_so =
        strlen(rest) >= strlen(end) && strcmp(strchr(rest, '\0') - strlen(end), end) == 0;
    return ends_so ? rest : NULL;
}

static void *context_of(const pt_site *site, const pt_route *route) {
    return route->context ? route->context : site->context;
}

// Without a route for the method, `others` lists the methods that the path has.
static const pt_route *find_route(const pt_site *site, const char *method, const char *path,
                                  pt_buffer *others) {
    for (const pt_route *route = site->routes; route < site->routes + site->route_count; route++) {
        if (!match(route->path, path))
            continue;
        if (strcmp(route->method, strcmp(method, "HEAD") == 0 ? "GET" : method) == 0)
            return route;
        pt_buffer_print(others, "%s%s", others->size ? ", " : "", route->method);
    }
    return NULL;
}

static bool check_size(const pt_route *route, pt_exchange *exchange, uint64_t size) {
    if (size <= route->max_body)
        return true;
    pt_error error;
    pt_error_set(&error, "the body is over the limit of %zu bytes", route->max_body);
    return refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "body_too_large", error.message);
}

// By the headers alone. NULL when the request has had its answer.
static const pt_route *admit(const pt_site *site, pt_exchange *exchange, const char *method,
                             const char *path) {
    if (!check_sender(&site->guard, exchange))
        return NULL;
    pt_buffer others = {0};
    const pt_route *route = find_route(site, method, path, &others);
    const pt_route *admitted = NULL;
    const char *length = pt_exchange_header(exchange, "Content-Length");
    if (exchange->origin && strcmp(method, "OPTIONS") == 0) {
        pt_exchange_allow_preflight(exchange);
    } else if (!(route && route->needs_no_key) &&
               !pt_guard_allows_key(&site->guard, pt_exchange_header(exchange, "Authorization"))) {
        refuse(exchange, MHD_HTTP_UNAUTHORIZED, "invalid_api_key",
               "send the key that 'palmtune serve' printed, as 'Authorization: Bearer KEY'");
    } else if (!route && others.size) {
        pt_exchange_refuse_method(exchange, others.data);
    } else if (!route) {
        pt_error error;
        pt_error_set(&error, "there is nothing at %.200s", path);
        refuse(exchange, MHD_HTTP_NOT_FOUND, "unknown_url", error.message);
    } else if (check_size(route, exchange, length ? strtoull(length, NULL, 10) : 0)) {
        admitted = route;
        exchange->subpath = match(route->path, path);
        if (route->expect)
            route->expect(context_of(site, route), exchange);
    }
    pt_buffer_free(&others);
    return admitted;
}

// A body sent in chunks declares no size, and cannot be answered before its end. One that is a
// little too large is dropped until then; one that goes on loses its connection.
static bool receive(request *incoming, pt_span bytes) {
    incoming->received += bytes.size;
    const pt_body_sink *sink = &incoming->exchange.sink;
    if (sink->add)
        sink->add(sink->context, bytes);
    else if (incoming->received <= incoming->route->max_body)
        pt_buffer_add(&incoming->exchange.body, bytes);
    return !incoming->exchange.body.failed && incoming->received <= 4 * incoming->route->max_body;
}

// Called after the headers, for each piece of the body, and at its end. MHD_NO closes.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **state) {
    (void)version;
    pt_http_server *server = context;
    request *incoming = *state;
    if (!incoming) {
        *state = incoming = calloc(1, sizeof *incoming);
        if (!incoming)
            return MHD_NO;
        server->open_requests++;
        incoming->exchange = (pt_exchange){.connection = connection, .stopping = server->stopping};
        incoming->route = admit(&server->site, &incoming->exchange, method, path);
        return incoming->route || incoming->exchange.answered ? MHD_YES : MHD_NO;
    }
    if (!incoming->route)
        return MHD_NO;
    if (*size) {
        pt_span piece = {bytes, *size};
        *size = 0;
        return receive(incoming, piece) ? MHD_YES : MHD_NO;
    }
    pt_exchange *exchange = &incoming->exchange;
    if (check_size(incoming->route, exchange, incoming->received))
        incoming->route->answer(context_of(&server->site, incoming->route), exchange);
    return exchange->answered ? MHD_YES : MHD_NO;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why) {
    (void)connection;
    (void)why;
    pt_http_server *server = context;
    request *ended = *state;
    if (!ended)
        return;
    if (ended->exchange.sink.close)
        ended->exchange.sink.close(ended->exchange.sink.context);
    pt_buffer_free(&ended->exchange.body);
    free(ended);
    server->open_requests--;
}

static struct MHD_Daemon *start_daemon(pt_http_server *server, int socket) {
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, PT_MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, PT_MAX_HEADER_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, PT_IDLE_CONNECTION_SECONDS, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
                         0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, options,
                         MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return daemon;
}

pt_http_server *pt_http_server_start(int socket, const pt_site *site, pt_error *error) {
    pt_http_server *server = pt_allocate(1, sizeof *server, error);
    if (!server)
        return NULL;
    server->site = *site;
    server->stopping = eventfd(0, EFD_CLOEXEC);
    server->daemon = server->stopping >= 0 ? start_daemon(server, socket) : NULL;
    if (server->daemon)
        return server;
    pt_error_set_errno(error, "cannot start the HTTP server");
    pt_http_server_stop(server);
    return NULL;
}

void pt_http_server_stop(pt_http_server *server) {
    if (!server)
        return;
    eventfd_write(server->stopping, 1);
    for (double end = pt_now() + PARTING_SECONDS; server->open_requests && pt_now() < end;)
        usleep(5000);
    MHD_stop_daemon(server->daemon);
    close(server->stopping);
    free(server);
}
