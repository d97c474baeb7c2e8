// One of llama-bench's tests, on our engine and in turn on its peers.
#pragma once

#include "tune/peer.h"
#include "tune/samples.h"

enum { PT_MAX_PEERS = 16 };

typedef struct pt_bench {
    pt_engine *engine;
    pt_peer_test test; // Our engine runs its trial and its warm-up too.
    size_t repetitions;
    const pt_peer *peers;
    size_t peer_count;
} pt_bench;

typedef struct pt_peer_outcome {
    pt_peer_settings settings; // Its best.
    pt_peer_result last;
    pt_samples rates; // Empty if it could not run the test,
    pt_error failure; // for this reason.
} pt_peer_outcome;

typedef struct pt_bench_result {
    pt_samples rates; // Tokens a second.
    pt_peer_outcome peers[PT_MAX_PEERS];
} pt_bench_result;

typedef struct pt_test_name {
    char text[64];
} pt_test_name;

// As llama-bench writes it: "pp512", or "tg128 @ d4096".
pt_test_name pt_bench_test_name(const pt_trial *trial);

bool pt_bench_run(const pt_bench *bench, const pt_progress *progress, pt_bench_result *result,
                  pt_error *error);
