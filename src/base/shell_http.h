// pt_http_send inside the Android app, where only the shell can look up a host's name.
#pragma once

#include "base/http.h"

// For a GET. The shell follows no redirect, so where a token goes is decided here.
bool pt_shell_http_send(const pt_http_request *request, const pt_progress *progress, long *status,
                        pt_error *error);
