// Requests to llama-server's /completion, and the events that answer them.
#pragma once

#include "engine/llamacpp/session.h"

typedef struct pt_completion {
    pt_tokens prompt;
    size_t count; // Of tokens to write; at least 1.
    pt_sampling sampling;
    json_t *options; // NULL, or more fields, which replace the usual ones. Is consumed.
    // Gets the events that bring tokens, then the last, whose "stop" is true.
    bool (*on_event)(void *context, json_t *event, pt_error *error);
    void *context;
} pt_completion;

// Beyond the spread of any logits.
#define PT_FORCING_BIAS 1e4F

#define PT_GREEDY ((pt_sampling){.top_p = 1, .repeat_penalty = 1})

// The session's text becomes the prompt, or as much of it as is known to be read.
bool pt_completion_run(pt_llama_session *session, const pt_completion *completion,
                       const pt_progress *progress, pt_error *error);

// Reads `text` and gives up to `count` of the likeliest tokens after it, as an array of objects
// with "id" and "logprob", for the caller to release.
json_t *pt_completion_peek(pt_llama_session *session, pt_tokens text, size_t count,
                           const pt_progress *progress, pt_error *error);

// The first request to a new server, which finds out what it takes.
bool pt_completion_greet(pt_llama_session *session, const pt_progress *progress, pt_error *error);

// These check what the server sent.
bool pt_llama_read_token(const pt_llama_session *session, const json_t *id, pt_token *token,
                         pt_error *error);
bool pt_llama_read_option(const pt_llama_session *session, const json_t *entry, pt_option *option,
                          pt_error *error);

// The first token from `start` on, going round, that is plain ASCII: one that ends no text, and
// that the server never holds back.
pt_token pt_llama_plain_token(const pt_llama_session *session, pt_token start);
