// The rungs of llama.cpp: builds of llama-bench for Android that the user gives.
#pragma once

#include "phone/ladder.h"
#include "tune/bench.h"

typedef struct pt_phone_build {
    char name[PT_MAX_NAME];
    pt_path program; // On this computer.

    // The rest is set by pt_add_build_rung.
    pt_adb *adb;
    const char *model;
    pt_peer peer;
    pt_peer_settings best[PT_PHASE_COUNT];
    bool hit_illegal_instruction;
} pt_phone_build;

// Reads NAME=PATH, where PATH is llama-bench, or a folder that has it inside or in bin.
bool pt_phone_build_find(pt_phone_build *build, const char *text, pt_error *error);

// Pushes the build with its libraries and finds its best settings, which also shows whether the
// chip can run it: if not, its rung is rejected. `model` is a path on the phone. Both must outlive
// the ladder.
bool pt_add_build_rung(pt_ladder *ladder, pt_phone_build *build, const char *model,
                       const pt_progress *progress, pt_error *error);
