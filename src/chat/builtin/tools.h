// The tools that the built-in chat offers a model. None touches a file or the network.
#pragma once

#include "base/json.h"

// As pt_chat takes them. The caller releases what these give, which is NULL without memory.
json_t *pt_builtin_tools(void);

// The tool's message that answers one of a reply's "tool_calls". A call that fails is answered with
// the reason, so that the model can correct it.
json_t *pt_builtin_tool_answer(const json_t *call);
