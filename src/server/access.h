// The address and the key that clients are given. They stay the same from one start to the next.
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "store/settings.h"

enum { PT_DEFAULT_PORT = 7256, PT_STORED_PORT = -1, PT_MAX_PORT = 65535 };

typedef struct pt_access_options {
    const char *host; // An address or "localhost"; NULL to follow the switch below.
    int64_t port;     // It is stored, unless it is 0, which takes any free one.
    const char *key;  // NULL for the stored one, which is generated at first. Never stored.
    bool renews_key;
} pt_access_options;

typedef struct pt_access {
    char url[128];     // "http://127.0.0.1:7256"
    char own_url[128]; // The same, but with the loopback address in place of "any".
    size_t port;
    bool is_loopback;
    pt_setting_text key;
} pt_access;

// Gives a socket that listens, or -1.
int pt_access_open(pt_access *access, const pt_access_options *options, pt_error *error);

// Another socket on the same port, once the last one is closed.
int pt_access_move(pt_access *access, bool to_local_network, pt_error *error);

// Stores the switch for the local network, which is off at first.
bool pt_access_store_switch(bool is_on, pt_error *error);

// The link that opens the console. A browser sends no server the key after its '#'.
void pt_access_link(const pt_access *access, pt_buffer *link);
