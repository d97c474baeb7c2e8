// What the engine's interface asks of a session: to write, to score and to be timed.
#pragma once

#include "engine/native/session.h"
#include "text/tokenizer.h"

bool pt_session_generate(pt_session *session, const pt_tokenizer *tokenizer,
                         const pt_generation *generation, const pt_progress *progress,
                         pt_generation_report *report, pt_error *error);
bool pt_session_score(pt_session *session, const pt_scoring *scoring, const pt_progress *progress,
                      pt_error *error);
bool pt_session_measure(pt_session *session, const pt_trial *trial, const pt_progress *progress,
                        pt_trial_times *times, pt_error *error);
