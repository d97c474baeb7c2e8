// An engine's texts on disk, so that no prompt's start is read twice: not after another chat, nor
// after a restart. It is only a cache, so whatever goes wrong here just costs that reading.
#pragma once

#include "engine/engine.h"
#include "tune/setup.h"

typedef struct pt_saved_states {
    pt_engine *engine; // NULL when nothing is to be saved, and then every call does nothing.
    const pt_setup *setup;
    char key[64];   // What the names of this model's files start with, under these settings.
    bool has_tools; // The engine's text. Such texts have their own room, which others cannot take.
    struct timespec cleared; // When all was last cleared, as of that text.
    uint64_t cleared_text;   // The hash of one from before that, which the engine may still hold.
} pt_saved_states;

// Removes what was saved for the model under another context or kind of cache.
pt_saved_states pt_saved_states_open(pt_engine *engine, const pt_setup *setup);

// Before a prompt is read: saves a text that it would replace, and restores the one that shares
// most with it.
void pt_saved_states_turn_to(pt_saved_states *states, pt_tokens prompt, bool has_tools,
                             const pt_progress *progress);

// Restores the text that was used last, into an engine that has none.
void pt_saved_states_resume(pt_saved_states *states);

// Saves the engine's text if enough of it is new. Less is enough when the engine is `closing`.
void pt_saved_states_keep(pt_saved_states *states, bool closing, const pt_progress *progress);

// Removes every model's. No process saves a text that it read before this.
bool pt_saved_states_clear(pt_error *error);
