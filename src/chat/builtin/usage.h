// What a conversation takes of its model's context, and how that model runs.
#pragma once

#include "chat/runner.h"

// An object of "context" and "runtime", which docs/console-api.md describes. The runner must have
// the conversation's model loaded.
json_t *pt_conversation_usage(const pt_runner *runner, const json_t *conversation, pt_error *error);
