// The console's page, as the server gives it.
#pragma once

#include "base/buffer.h"

// Adds a route for each of its files to a buffer of pt_route.
void pt_page_add_routes(pt_buffer *routes);
