// The HTTP server on its address, which can move to the local network and back while it runs.
#pragma once

#include "base/notes.h"
#include "server/access.h"
#include "server/http.h"

typedef struct pt_network pt_network;

// Takes the port, and fills `access`.
pt_network *pt_network_open(const pt_access_options *options, pt_access *access, pt_error *error);

// `notes` is told when a move fails.
bool pt_network_serve(pt_network *network, const pt_site *site, const pt_notes *notes,
                      pt_error *error);

void pt_network_close(pt_network *network);

// Stores the switch, and moves in the background. That ends every connection, so that no other
// device keeps one, but lets a request that does not wait be answered first.
bool pt_network_switch(pt_network *network, bool is_on, pt_error *error);

// "key", "url", "local_network", "network_urls" and "network_fixed".
json_t *pt_network_describe(pt_network *network);
