// A session's text and cache as bytes, and back.
#pragma once

#include "engine/native/session.h"

// `model_key` tells one model's checkpoints from another's.
bool pt_checkpoint_save(pt_session *session, uint64_t model_key, pt_state *state, pt_error *error);
bool pt_checkpoint_restore(pt_session *session, uint64_t model_key, const pt_state *state,
                           pt_error *error);
