// A session's text and state as bytes, and back.
#pragma once

#include "engine/native/session.h"

// No less than saving would write.
uint64_t pt_checkpoint_bytes(const pt_session *session);

// `model_key` tells one model's checkpoints from another's.
bool pt_checkpoint_save(pt_session *session, uint64_t model_key, FILE *stream,
                        const pt_progress *progress, pt_error *error);
bool pt_checkpoint_restore(pt_session *session, uint64_t model_key, pt_span state, size_t wanted,
                           pt_error *error);
