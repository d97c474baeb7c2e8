// The engine that runs a model in a llama-server of our own, which never outlives us. When that
// child crashes, hangs or meets an illegal instruction, the call fails with a message that says
// which, the text is forgotten, and the next call starts another.
//
// Of a config it uses all but the tier and backend.build. backend.device may be a list such as
// "RPC0,RPC1". A change of config restarts the child, which loads the weights again.
//
// Where it differs from the native engine:
// - pt_engine_score costs a request for each position, so ask for few. Its logits are the
//   log-probabilities of the PT_LLAMACPP_SCORED likeliest tokens, and the other tokens share what
//   is left equally: a softmax gives the model's own probabilities wherever they are large.
//   Logits that are not numbers give an error.
// - pt_engine_measure refuses all_logits.
// - pt_engine_relieve gives up the cache and the weights at once.
#pragma once

#include "engine/engine.h"
#include "engine/llamacpp/builds.h"

enum { PT_LLAMACPP_SCORED = 256 };

// The engine keeps copies of these.
typedef struct pt_llamacpp_source {
    const char *path; // Of a GGUF file.
    const pt_llamacpp_build *build;
    const char *rpc_workers; // NULL, or "HOST:PORT,...". Used when the config names a device.
    const char *folder;      // Ours to write in: the child gets a private folder inside it.
    double stall_seconds;    // A child that shows no progress for so long has hung; 0 for 120.
} pt_llamacpp_source;

// An engine that has started no child. It can describe and give footprints, for any architecture,
// and tokenize; the rest needs pt_engine_configure first.
pt_engine *pt_llamacpp_engine_prepare(const pt_llamacpp_source *source, pt_error *error);

// Removes the private folders that a killed palmtune left in `parent`, a source's `folder`. They
// may hold the state of a conversation.
void pt_llamacpp_remove_abandoned(const char *parent);
