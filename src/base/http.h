// One HTTP request, through libcurl or, in the Android app, through its shell.
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "base/progress.h"
#include "base/span.h"

enum { PT_HTTP_MAX_REDIRECTS = 10 };

typedef struct pt_http_head {
    long status;
    const char *content_type; // These two are empty when the answer lacks them.
    const char *content_range;
    int64_t content_length; // -1 when unknown.
    void *transfer;         // For pt_http_header: libcurl's,
    json_t *headers;        // or else the shell's.
} pt_http_head;

// Any other header, while on_body runs; empty when the answer lacks it.
const char *pt_http_header(const pt_http_head *head, const char *name);

// Lets the app give a file to Android's DownloadManager, which goes on when the app has died.
typedef struct pt_http_handover {
    const char *key;   // NULL for no. Hexadecimal digits that stand for the file's content.
    const char *title; // For Android's notification.
} pt_http_handover;

typedef struct pt_http_request {
    const char *url;         // http or https. A redirect is followed, but never from https to http.
    const char *socket_path; // NULL, or a Unix socket to use, with no proxy, instead of the host.
    bool no_proxy;           // For a port of this machine, whatever the environment says.
    const char *bearer;      // NULL, or a token. No redirect takes it to another host.
    pt_span json;            // With data, the request is a POST of it.
    uint64_t from;           // Above 0, asks for the bytes from there on.
    double stall_seconds;    // Fails after so long with no byte; 0 to wait for ever.
    pt_http_handover handover;
    // Gets the last answer's body in pieces as they arrive, whatever its status; an empty body is
    // one empty piece. False fails with its error.
    bool (*on_body)(void *context, const pt_http_head *head, pt_span bytes, pt_error *error);
    void *context;
} pt_http_request;

// An answer with any status is a success. `progress` can cancel within 50 ms, data or none.
bool pt_http_send(const pt_http_request *request, const pt_progress *progress, long *status,
                  pt_error *error);

// An on_body for a pt_buffer, which refuses more than 64 MB.
bool pt_http_collect(void *buffer, const pt_http_head *head, pt_span bytes, pt_error *error);
