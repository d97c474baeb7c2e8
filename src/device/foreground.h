// Whether Android gives this process the cores of the app that is on the screen.
#pragma once

#include "base/json.h"

// True, false, or null where the cpuset is none of an app's, as under adb or on another system.
// `root` is a folder with a copy of a device's proc, or NULL for this machine.
json_t *pt_foreground_json(const char *root);
