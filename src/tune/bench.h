// One of llama-bench's tests, on our engine and in turn on its peers.
#pragma once

#include "device/sensors.h"
#include "tune/peer.h"
#include "tune/samples.h"

enum { PT_MAX_PEERS = 16, PT_SUSTAINED_WINDOWS = 20 };

typedef struct pt_bench {
    pt_engine *engine;
    pt_peer_test test; // Our engine runs its trial and its warm-up too.
    size_t repetitions;
    const pt_peer *peers;
    size_t peer_count;
    double sustained_seconds; // If not 0, the trial repeats for this long, and without peers.
    double rest_seconds;      // After that.
    const char *sensors_root; // NULL for this machine's.
} pt_bench;

typedef struct pt_peer_outcome {
    pt_peer_settings settings; // Its best.
    pt_peer_result last;
    pt_samples rates; // Empty if it could not run the test,
    pt_error failure; // for this reason.
} pt_peer_outcome;

// Its program, build and settings.
json_t *pt_peer_outcome_json(const pt_peer *peer, const pt_peer_outcome *outcome);

// Trials of ours, taken together. What does not apply or cannot be measured is NAN.
typedef struct pt_stretch {
    double rate;   // Tokens a second.
    double p50_ms; // Of a decoded token.
    double p95_ms;
    pt_power power;
    double tokens_per_joule;
    double ended; // Seconds after the test began.
    pt_sensors after;
} pt_stretch;

typedef struct pt_bench_result {
    pt_samples rates; // Tokens a second, of each repetition or window.
    pt_sensors before;
    pt_stretch whole;
    pt_stretch windows[PT_SUSTAINED_WINDOWS]; // Of a sustained test; fewer if its trial is long.
    size_t window_count;
    pt_stretch recovered; // One more window, after the rest.
    pt_peer_outcome peers[PT_MAX_PEERS];
} pt_bench_result;

typedef struct pt_test_name {
    char text[64];
} pt_test_name;

// As llama-bench writes it: "pp512", or "tg128 @ d4096".
pt_test_name pt_bench_test_name(const pt_trial *trial);

bool pt_bench_run(const pt_bench *bench, const pt_progress *progress, pt_bench_result *result,
                  pt_error *error);
