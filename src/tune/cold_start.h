// The time from opening a model's file to the logits of its first token.
#pragma once

#include "engine/engine.h"
#include "tune/samples.h"
#include "tune/setup.h"

typedef struct pt_cold_start {
    pt_samples milliseconds; // Empty if it was not timed.
    // "packing": the weights had to be packed. Else "storage": the files were dropped from the
    // system's cache and read again. Else "cache": the files were wherever the system had them.
    const char *kind;
} pt_cold_start;

// Times the start that is under way, of an engine whose opening `began` at that pt_now().
bool pt_cold_start_finish(pt_cold_start *start, pt_engine *engine, double began,
                          const pt_progress *progress, pt_error *error);

// Each time, closes *engine, drops its files from the system's cache and opens it again. After a
// failure *engine may be NULL.
bool pt_cold_start_repeat(pt_cold_start *start, pt_engine **engine, pt_setup *setup,
                          size_t repetitions, const pt_progress *progress, pt_error *error);
