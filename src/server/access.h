// The address and the key that clients are given. They stay the same from one start to the next.
#pragma once

#include <stdint.h>

#include "store/settings.h"

enum { PT_DEFAULT_PORT = 7256, PT_STORED_PORT = -1, PT_MAX_PORT = 65535 };

typedef struct pt_access_options {
    const char *host; // An address or "localhost"; NULL for 127.0.0.1.
    int64_t port;     // It is stored, unless it is 0, which takes any free one.
    const char *key;  // NULL for the stored one, which is generated at first. Never stored.
    bool renews_key;
} pt_access_options;

typedef struct pt_access {
    char url[128]; // "http://127.0.0.1:7256"
    bool is_loopback;
    pt_setting_text key;
} pt_access;

// Gives a socket that listens, or -1.
int pt_access_open(pt_access *access, const pt_access_options *options, pt_error *error);
