// Who may use the server. Any app or web page on the device can reach its port.
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct pt_names {
    const char *const *items;
    size_t count;
} pt_names;

typedef struct pt_guard {
    const char *key;
    pt_names hosts;   // Names that the server goes by, besides localhost and any address.
    pt_names origins; // Of other sites whose pages may call it.
} pt_guard;

// Refuses a name that no request could match.
bool pt_guard_check(const pt_guard *guard, pt_error *error);

// Each takes a header's value, or NULL if the request lacks it.

// A page that points its own name at this device still sends that name as Host.
bool pt_guard_allows_host(const pt_guard *guard, const char *host);

// Programs send no Origin, and the server's own pages send the one that matches `host`.
bool pt_guard_allows_origin(const pt_guard *guard, const char *origin, const char *host);

bool pt_guard_allows_key(const pt_guard *guard, const char *authorization);
