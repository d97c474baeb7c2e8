// Another engine's llama-bench, run as a child process.
#pragma once

#include "base/process.h"
#include "engine/engine.h"

// Runs a program on another machine, as pt_process_run does here. All zeros is this machine.
typedef struct pt_peer_host {
    bool (*run)(void *context, const char *const *arguments, const pt_progress *progress,
                pt_process_result *result, pt_error *error);
    void *context;
} pt_peer_host;

// How one build spells its flags, as its --help tells. NULL is a flag that it lacks.
typedef struct pt_peer {
    const char *program;
    pt_peer_host host;
    const char *repack_flag;
    const char *flash_values[2]; // Off and on.
    const char *no_warmup[2];    // A flag, and its value if it takes one.
    bool has_device;
    bool has_depth;
    bool has_generation_after_prompt; // -gp, which stands in for depth when decoding.
} pt_peer;

bool pt_peer_open_on(pt_peer *peer, pt_peer_host host, const char *program,
                     const pt_progress *progress, pt_error *error);

static inline bool pt_peer_open(pt_peer *peer, const char *program, const pt_progress *progress,
                                pt_error *error) {
    return pt_peer_open_on(peer, (pt_peer_host){0}, program, progress, error);
}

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
    bool offload; // All layers go to the accelerators that the build finds, if any.
} pt_peer_test;

typedef struct pt_peer_result {
    double rate; // Tokens a second.
    char build[41];
    char backends[64]; // "CPU", or those besides it that the build loaded, such as "OpenCL".
    char gpus[256];    // What they found, NPUs too; empty for none.
} pt_peer_result;

// One start of the program, and one sample.
bool pt_peer_measure(const pt_peer *peer, const pt_peer_test *test, pt_peer_settings settings,
                     const pt_progress *progress, pt_peer_result *result, pt_error *error);

// Finds the peer's fastest settings for the test. It fails only if none of them works.
bool pt_peer_find_best(const pt_peer *peer, const pt_peer_test *test, const pt_progress *progress,
                       pt_peer_settings *best, pt_error *error);
