// What the llama.cpp engine holds, and the calls that its other files provide.
#pragma once

#include "engine/implementation.h"
#include "engine/llamacpp/llamacpp.h"
#include "engine/llamacpp/server.h"
#include "engine/llamacpp/shape.h"
#include "text/tokenizer.h"

// llama-server stops this many tokens before its context is full, so it gets a longer one.
enum { PT_LLAMA_SPARE_TOKENS = 2 };

typedef struct pt_llama_session {
    pt_engine engine;
    pt_gguf *file;
    pt_tokenizer *tokenizer;
    pt_llama_shape shape;
    pt_llamacpp_build build;
    pt_path model, folder, rpc_workers;
    double stall_seconds;
    pt_config config;
    pt_llama_server server;
    bool takes_parser;
    pt_tokens text; // The start of what the server's slot holds. It has room for the spare tokens.
    size_t slot_size; // Of all that it holds, as far as is known.
} pt_llama_session;

static inline pt_llama_session *pt_llama_session_of(pt_engine *engine) {
    return (pt_llama_session *)engine;
}

// Starts the server with the flags for the session's config.
bool pt_llama_start(pt_llama_session *session, const pt_progress *progress, pt_error *error);

bool pt_llama_generate(pt_engine *engine, const pt_generation *generation,
                       const pt_progress *progress, pt_generation_report *report, pt_error *error);
bool pt_llama_score(pt_engine *engine, const pt_scoring *scoring, const pt_progress *progress,
                    pt_error *error);
bool pt_llama_measure(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                      pt_trial_times *times, pt_error *error);
bool pt_llama_save_state(pt_engine *engine, FILE *stream, const pt_progress *progress,
                         pt_error *error);
bool pt_llama_restore_state(pt_engine *engine, pt_span state, size_t wanted, pt_error *error);
