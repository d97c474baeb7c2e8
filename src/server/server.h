// The whole server: its address, its routes, and the worker that answers them.
#pragma once

#include "chat/worker.h"
#include "server/access.h"
#include "server/guard.h"

enum { PT_USUAL_QUEUE_LENGTH = 32, PT_USUAL_IDLE_SECONDS = 600 };

// All that they point to must outlive the server.
typedef struct pt_server_options {
    pt_access_options access;
    pt_names hosts; // These two are pt_guard's.
    pt_names origins;
    const char *model; // NULL, or the default model, as the command line takes it.
    pt_worker_options worker;
    bool no_speculation;
    const char *inbox; // In the Android app: NULL, or the folder that models are pushed to.
} pt_server_options;

typedef struct pt_server pt_server;

// Loads the options' model, with `progress` on the worker's thread, then serves in the background.
pt_server *pt_server_start(const pt_server_options *options, const pt_progress *progress,
                           pt_error *error);

const pt_access *pt_server_access(const pt_server *server);

// Requests in flight are cancelled, and their clients told.
void pt_server_stop(pt_server *server);
