#include "server/exchange.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <xxhash.h>

#include "base/numbers.h"
#include "server/http.h"

enum { STREAM_BLOCK_BYTES = 4096, FLOAT_DIGITS = 8 };

static const char etag[] = "ETag";

// A reply's markup can neither run a script nor make the page fetch from elsewhere.
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; manifest-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

const char *pt_exchange_header(const pt_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *pt_exchange_query(const pt_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

typedef struct header {
    const char *name;
    const char *value; // With NULL the header is left out.
} header;

static void queue(pt_exchange *exchange, unsigned status, struct MHD_Response *response,
                  const char *type, header extra) {
    if (!response)
        return;
    const header headers[] = {
        {"Content-Type", type},
        {"Cache-Control", extra.name == etag ? "no-cache" : "no-store"},
        {"Content-Security-Policy", policy},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Access-Control-Allow-Origin", exchange->origin},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Retry-After", status == MHD_HTTP_TOO_MANY_REQUESTS ? "1" : NULL},
        extra,
    };
    for (size_t i = 0; i < PT_COUNT(headers); i++)
        if (headers[i].value)
            MHD_add_response_header(response, headers[i].name, headers[i].value);
    exchange->answered = MHD_queue_response(exchange->connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
}

static struct MHD_Response *copy_of(pt_span body) {
    return MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
}

void pt_exchange_answer(pt_exchange *exchange, unsigned status, const char *type, pt_span body) {
    queue(exchange, status, copy_of(body), type, (header){0});
}

void pt_exchange_answer_page(pt_exchange *exchange, const char *type, pt_span file) {
    char tag[24];
    snprintf(tag, sizeof tag, "\"%016" PRIx64 "\"", XXH3_64bits(file.data, file.size));
    const char *kept = pt_exchange_header(exchange, "If-None-Match");
    unsigned status = kept && strstr(kept, tag) ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK;
    queue(exchange, status, copy_of(file), type, (header){etag, tag});
}

void pt_add_answer_json(pt_buffer *text, json_t *value) {
    pt_json_write(text, value, JSON_COMPACT | JSON_REAL_PRECISION(FLOAT_DIGITS));
    json_decref(value);
}

static void queue_json(pt_exchange *exchange, unsigned status, json_t *body, header extra) {
    pt_buffer text = {0};
    pt_add_answer_json(&text, body);
    if (!text.failed)
        queue(exchange, status, copy_of(pt_buffer_span(&text)), PT_JSON_TYPE, extra);
    pt_buffer_free(&text);
}

void pt_exchange_answer_json(pt_exchange *exchange, json_t *body) {
    queue_json(exchange, MHD_HTTP_OK, body, (header){0});
}

void pt_exchange_fail(pt_exchange *exchange, pt_failure failure) {
    queue_json(exchange, failure.status, pt_failure_json(failure), (header){0});
}

void pt_exchange_refuse_method(pt_exchange *exchange, const char *allowed) {
    pt_error error;
    pt_error_set(&error, "this path takes only %s", allowed);
    pt_failure failure = {MHD_HTTP_METHOD_NOT_ALLOWED, "wrong_method", .message = error.message};
    queue_json(exchange, failure.status, pt_failure_json(failure), (header){"Allow", allowed});
}

void pt_exchange_allow_preflight(pt_exchange *exchange) {
    const char *wanted = pt_exchange_header(exchange, "Access-Control-Request-Headers");
    queue(exchange, MHD_HTTP_NO_CONTENT, copy_of(pt_span_of("")), NULL,
          (header){"Access-Control-Allow-Headers", wanted});
}

static ssize_t read_events(void *context, uint64_t position, char *bytes, size_t room) {
    (void)position;
    pt_event_source *source = context;
    size_t size = source->read(source->context, bytes, room);
    return size ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

static void close_events(void *context) {
    pt_event_source *source = context;
    source->close(source->context);
}

void pt_exchange_stream(pt_exchange *exchange, pt_event_source *source) {
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_events, source, close_events);
    if (!response)
        close_events(source);
    queue(exchange, MHD_HTTP_OK, response, "text/event-stream", (header){0});
}

bool pt_exchange_wait(const pt_exchange *exchange, int descriptor) {
    struct MHD_Connection *connection = exchange->connection;
    int client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct pollfd watched[] = {{.fd = client, .events = POLLRDHUP},
                               {.fd = exchange->stopping, .events = POLLIN},
                               {.fd = descriptor, .events = POLLIN}};
    // A client that waits for us is not idle. Setting the limit again restarts its clock.
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    int ready;
    do
        ready = poll(watched, PT_COUNT(watched), -1);
    while (ready < 0 && errno == EINTR);
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)PT_IDLE_CONNECTION_SECONDS);
    return ready > 0 && !watched[0].revents && !watched[1].revents;
}
