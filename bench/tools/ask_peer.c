// The two steps of `palmtune bench --against`, apart, so that one search can serve many samples.
// Without settings it prints the peer's best ones, as JSON. With them it prints one sample.
#include <stdio.h>
#include <stdlib.h>

#include "tune/peer.h"

enum { TEST_WORDS = 7, SETTINGS_WORDS = 4 };

static size_t count(const char *word) {
    return strtoul(word, NULL, 10);
}

static bool search(const pt_peer *peer, const pt_peer_test *test, pt_error *error) {
    pt_peer_settings best;
    if (!pt_peer_find_best(peer, test, NULL, &best, error))
        return false;
    printf("{\"flash_attn\": %d, \"repack\": %d, \"type_k\": \"%s\", \"type_v\": \"%s\"}\n",
           best.flash_attention, best.repack, pt_kv_type_name(best.keys),
           pt_kv_type_name(best.values));
    return true;
}

static bool sample(const pt_peer *peer, const pt_peer_test *test, char **words, pt_error *error) {
    pt_peer_settings settings = {.flash_attention = count(words[0]), .repack = count(words[1])};
    pt_peer_result result;
    if (!pt_kv_type_parse(words[2], &settings.keys, error) ||
        !pt_kv_type_parse(words[3], &settings.values, error) ||
        !pt_peer_measure(peer, test, settings, NULL, &result, error))
        return false;
    printf("%.9g %s\n", result.rate, result.build);
    return true;
}

int main(int argc, char **argv) {
    if (argc != TEST_WORDS && argc != TEST_WORDS + SETTINGS_WORDS) {
        fputs("usage: ask_peer LLAMA_BENCH FILE THREADS PREFILL DECODE DEPTH "
              "[FLASH_ATTN REPACK TYPE_K TYPE_V]\n",
              stderr);
        return 2;
    }
    const pt_peer_test test = {
        .model = argv[2],
        .threads = count(argv[3]),
        .trial = {.prefill = count(argv[4]), .decode = count(argv[5]), .depth = count(argv[6])},
        .warm_up = true,
    };
    pt_peer peer;
    pt_error error = {0};
    if (pt_peer_open(&peer, argv[1], NULL, &error) &&
        (argc == TEST_WORDS ? search(&peer, &test, &error)
                            : sample(&peer, &test, argv + TEST_WORDS, &error)))
        return 0;
    fprintf(stderr, "ask_peer: %s\n", error.message);
    return 1;
}
