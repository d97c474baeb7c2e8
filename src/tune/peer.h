// Another engine's llama-bench, run as a child process on the CPU.
#pragma once

#include "engine/engine.h"

// How one build spells its flags, as its --help tells. NULL is a flag that it lacks.
typedef struct pt_peer {
    const char *program;
    const char *repack_flag;
    const char *flash_values[2]; // Off and on.
    const char *no_warmup[2];    // A flag, and its value if it takes one.
    bool has_device;
    bool has_depth;
    bool has_generation_after_prompt; // -gp, which stands in for depth when decoding.
} pt_peer;

bool pt_peer_open(pt_peer *peer, const char *program, const pt_progress *progress, pt_error *error);

typedef struct pt_peer_settings {
    bool flash_attention;
    bool repack;
    pt_kv_type keys;
    pt_kv_type values;
} pt_peer_settings;

typedef struct pt_peer_test {
    const char *model;
    pt_trial trial; // Prefill or decode, not both.
    size_t threads;
    size_t batch; // 0 for the peer's own.
    bool warm_up;
} pt_peer_test;

typedef struct pt_peer_result {
    double rate; // Tokens a second.
    char build[41];
} pt_peer_result;

// One start of the program, and one sample.
bool pt_peer_measure(const pt_peer *peer, const pt_peer_test *test, pt_peer_settings settings,
                     const pt_progress *progress, pt_peer_result *result, pt_error *error);

// Finds the peer's fastest settings for the test. It fails only if none of them works.
bool pt_peer_find_best(const pt_peer *peer, const pt_peer_test *test, const pt_progress *progress,
                       pt_peer_settings *best, pt_error *error);
