// One llama-server of our own, on a socket in a private folder. Start the struct zeroed.
#pragma once

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "device/cpu_set.h"

// Relative to the server's working folder.
#define PT_SERVER_SOCKET "server.sock"

typedef struct pt_llama_server {
    pt_child *child; // NULL unless it was started.
    pt_path folder;
    int folder_handle;
    pt_buffer log; // The end of what it wrote during the last request.
    pt_cpu_set cpus;
} pt_llama_server;

// Makes its folder inside `parent`, and waits up to `seconds` for it to load the model.
bool pt_llama_server_start(pt_llama_server *server, const char *const *arguments,
                           const char *parent, double seconds, const pt_progress *progress,
                           pt_error *error);
void pt_llama_server_stop(pt_llama_server *server);
bool pt_llama_server_runs(const pt_llama_server *server);

// Moves all of its threads to `cpus`. False if the system does not grant them.
bool pt_llama_server_pin(pt_llama_server *server, const pt_cpu_set *cpus);

// Whether it has logged `words` since the last request began.
bool pt_llama_server_logged(pt_llama_server *server, const char *words);

typedef struct pt_llama_request {
    const char *path;
    json_t *body;    // Is consumed. NULL, as when it could not be built, fails.
    double patience; // After so many seconds with no event and no log, the server has hung.
    // NULL, or gets each event of a stream, or else the one answer. False fails with its error.
    bool (*on_event)(void *context, json_t *event, pt_error *error);
    void *context;
} pt_llama_request;

// A request that it refuses fails with PT_CAUSE_REQUEST. After that or a cancel it still runs; any
// other failure stops it.
bool pt_llama_server_send(pt_llama_server *server, const pt_llama_request *request,
                          const pt_progress *progress, pt_error *error);

// An on_event for a json_t *, which ends up owning the last event.
bool pt_llama_keep_last(void *kept, json_t *event, pt_error *error);
