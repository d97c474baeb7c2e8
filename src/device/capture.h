// A copy of what detection and the sensors read, for a bug report.
#pragma once

#include "base/error.h"

// Copies from `root`, or from this machine if it is NULL, into `folder`, which must be new or empty
// and appears whole or not at all. Only listed files and lines are copied, so no serial number or
// user name is.
bool pt_device_capture(const char *root, const char *folder, pt_error *error);
