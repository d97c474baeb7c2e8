// Writing a reply on a session.
#pragma once

#include "engine/native/session.h"
#include "text/grammar/constraint.h"

// `tree` may be NULL when there is no grammar.
bool pt_session_generate(pt_session *session, const pt_tokenizer *tokenizer,
                         const pt_token_tree *tree, const pt_generation *generation,
                         const pt_progress *progress, pt_generation_report *report,
                         pt_error *error);
