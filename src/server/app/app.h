// What the server does for the Android app's shell: it gives it the console's link, tells it when
// there is work, heeds its memory warnings, and takes in the models that are pushed to it.
#pragma once

#include "server/access.h"
#include "server/console/console.h"

typedef struct pt_app pt_app;

// The link to the shell must be open. `inbox` is a folder, or NULL. All must outlive the result.
pt_app *pt_app_start(pt_console *console, const pt_access *access, const char *inbox,
                     pt_error *error);
void pt_app_stop(pt_app *app);
