// What a client is told when its request fails. Every route uses this one shape, OpenAI's.
#pragma once

#include "base/json.h"

typedef struct pt_failure {
    unsigned status;
    const char *code;  // NULL, or a word for programs.
    const char *param; // NULL or empty, or the field at fault.
    const char *message;
} pt_failure;

// It points into `error`. Cancelled work stands for a server that is stopping, since a client that
// left is told nothing.
pt_failure pt_failure_of(const pt_error *error);

json_t *pt_failure_json(pt_failure failure);
