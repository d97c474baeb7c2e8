// Wakes every event stream when there is news.
#pragma once

#include <pthread.h>

#include "base/error.h"

typedef struct pt_bell_listener {
    int descriptor; // Readable once the bell has rung.
    struct pt_bell_listener *next;
} pt_bell_listener;

typedef struct pt_bell {
    pthread_mutex_t lock;
    pt_bell_listener *listeners;
} pt_bell;

bool pt_bell_join(pt_bell *bell, pt_bell_listener *listener, pt_error *error);
void pt_bell_leave(pt_bell *bell, pt_bell_listener *listener);
void pt_bell_ring(pt_bell *bell);
