// What an engine provides. Its own struct starts with a pt_engine; engine.h describes each call.
#pragma once

#include "engine/engine.h"

typedef struct pt_engine_calls {
    void (*close)(pt_engine *engine);
    bool (*configure)(pt_engine *engine, const pt_config *config, pt_error *error);
    pt_footprint (*footprint)(const pt_engine *engine, const pt_config *config);
    bool (*load)(pt_engine *engine, const pt_progress *progress, pt_error *error);
    pt_released (*relieve)(pt_engine *engine, pt_memory memory);
    bool (*tokenize)(pt_engine *engine, pt_span text, pt_encode_options options, pt_tokens *tokens,
                     pt_error *error);
    bool (*generate)(pt_engine *engine, const pt_generation *generation,
                     const pt_progress *progress, pt_generation_report *report, pt_error *error);
    bool (*score)(pt_engine *engine, const pt_scoring *scoring, const pt_progress *progress,
                  pt_error *error);
    bool (*measure)(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                    pt_trial_times *times, pt_error *error);
    pt_tokens (*text)(const pt_engine *engine);
    bool (*save_state)(pt_engine *engine, FILE *stream, const pt_progress *progress,
                       pt_error *error);
    bool (*restore_state)(pt_engine *engine, pt_span state, size_t wanted, pt_error *error);
    // These two may be NULL, for an engine whose state is a cache of every position.
    size_t (*reach)(const pt_engine *engine, size_t position);
    uint64_t (*state_bytes)(const pt_engine *engine);
} pt_engine_calls;

struct pt_engine {
    const pt_engine_calls *calls;
    pt_engine_info info;
};
