// Scoring a text and timing a trial, on a session.
#pragma once

#include "engine/native/session.h"

bool pt_session_score(pt_session *session, const pt_scoring *scoring, const pt_progress *progress,
                      pt_error *error);
bool pt_session_measure(pt_session *session, const pt_trial *trial, const pt_progress *progress,
                        pt_trial_times *times, pt_error *error);
