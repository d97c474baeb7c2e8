// The routes under /api, and the page's files. docs/console-api.md describes them.
#pragma once

#include "server/console/log.h"
#include "server/console/tasks.h"
#include "server/network.h"

typedef struct pt_console {
    pt_bell bell;
    pt_log log;
    // Fill these before it serves, and the tasks' worker too.
    pt_tasks tasks;
    pt_network *network;
    pt_overrides overrides;
    bool no_speculation;

    pt_buffer bindings; // What its routes point to.
} pt_console;

// The log passes its notes on to `notes`. The console must not move.
void pt_console_init(pt_console *console, const pt_notes *notes);
void pt_console_free(pt_console *console);

// Adds them to a buffer of pt_route, once.
void pt_console_add_routes(pt_console *console, pt_buffer *routes);
