// The console's page: served, or written out with the Lab's data as a static site.
#pragma once

#include "base/buffer.h"
#include "store/database.h"

// Adds a route for each of its files to a buffer of pt_route.
void pt_page_add_routes(pt_buffer *routes);

// `folder` must exist. The page links to the files that pt_results_export writes there.
bool pt_page_export(const pt_database *database, const char *folder, pt_error *error);
