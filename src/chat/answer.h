// One request on a loaded model: from its prompt, through the engine, to the parts of a reply.
#pragma once

#include "chat/loaded_model.h"

typedef struct pt_answering {
    const pt_request *request;
    const pt_listener *listener;
    const pt_progress *progress;
    double asked; // When, by pt_now.
    pt_outcome *outcome;
    bool started;  // The listener has been told so, which a second try does not repeat.
    size_t tokens; // That the listener has had.
} pt_answering;

bool pt_answer(pt_loaded_model *model, pt_answering *answering, pt_error *error);
