// The console's page with the Lab's data, as a static site.
#pragma once

#include "store/database.h"

// `folder` must exist. The page links to the files that pt_results_export writes there.
bool pt_page_export(const pt_database *database, const char *folder, pt_error *error);
