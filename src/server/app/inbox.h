// The folder that adb can write to, whose models are moved into the library.
#pragma once

#include "server/console/console.h"

typedef struct pt_inbox {
    const char *folder; // NULL for none.
    pt_console *console;
    json_t *tried; // Starts as NULL. A file that cannot be moved away is tried only once.
} pt_inbox;

// Starts an "import" task for one file that has finished arriving, if there is one. A file that is
// refused stays, with ".refused" after its name.
void pt_inbox_check(pt_inbox *inbox);

void pt_inbox_free(pt_inbox *inbox);
