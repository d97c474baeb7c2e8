// The GBNF that holds a reply to a schema, or to calls.
#pragma once

#include "base/buffer.h"
#include "chat/request.h"
#include "chat/syntax/syntax.h"

// With `call_is_open`, the prompt ends in the syntax's `open` and `list_open`.
bool pt_reply_grammar(pt_buffer *grammar, const pt_chat *chat, const pt_reply_shape *shape,
                      bool call_is_open, pt_error *error);
