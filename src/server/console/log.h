// The engine's latest notes. Any thread may add one.
#pragma once

#include "base/json.h"
#include "base/notes.h"
#include "server/console/bell.h"

enum { PT_LOG_LINES = 200 };

typedef struct pt_log {
    pt_notes notes; // They are added, and also passed on.
    const pt_notes *outer;
    pt_bell *bell;
    pthread_mutex_t lock;
    json_t *lines;
    size_t count; // Of all that were ever added.
} pt_log;

void pt_log_init(pt_log *log, const pt_notes *outer, pt_bell *bell);
void pt_log_free(pt_log *log);

// A line that is not passed on. It never holds a prompt or a reply.
PT_PRINTF(2) void pt_log_add(pt_log *log, const char *format, ...);

// The lines after the first *seen, which becomes the count.
json_t *pt_log_since(pt_log *log, size_t *seen);
