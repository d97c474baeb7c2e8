// How every command takes the engine's flags and opens a model:
//
//     const char *name = NULL;
//     pt_overrides overrides = {0};
//     const cli_option options[] = {CLI_MODEL_OPTION(&name), CLI_ENGINE_OPTIONS(&overrides)};
//     cli_parse(call, options, PT_COUNT(options));
//     pt_setup setup;
//     pt_engine *engine = cli_open_engine(&setup, name, &overrides, error);
#pragma once

#include "cli/model.h"
#include "tune/fit_setup.h"

enum { CLI_MAX_CONTEXT = 1 << 20 };

cli_parser cli_tier;    // pt_overrides
cli_parser cli_kv_type; // pt_overrides
cli_parser cli_context; // size_t, as pt_context_parse reads it

// Accepts only the words of value_name, and otherwise gives the help text as the reason.
cli_parser cli_fixed;

#define CLI_FITTED_CONTEXT_OPTION(overrides)                                                       \
    CLI_OPTION("-c, --ctx-size", "SIZE", cli_context, &(overrides)->context,                       \
               "tokens that the model keeps in view: max, 8K or a number")

#define CLI_ENGINE_OPTIONS(overrides)                                                              \
    CLI_OPTION("--kernels", "TIER", cli_tier, overrides, "one that 'palmtune device' lists"),      \
        CLI_OPTION("-t, --threads", "N", cli_count, &(overrides)->threads,                         \
                   "threads, on the fastest cores", CLI_RANGE(1, PT_MAX_THREADS)),                 \
        CLI_OPTION("-ctk, --cache-type-k, -ctv, --cache-type-v", "f16|q8_0", cli_kv_type,          \
                   overrides, "the KV cache's type, the same for keys and values"),                \
        CLI_OPTION("-b, --batch-size", "N", cli_count, &(overrides)->batch,                        \
                   "the most tokens that one pass reads", CLI_RANGE(1, PT_MAX_BATCH)),             \
        CLI_OPTION("-fa, --flash-attn", "on|auto|1", cli_fixed, NULL,                              \
                   "the engine always uses its tiled attention"),                                  \
        CLI_OPTION("-ngl, --n-gpu-layers", "0|auto", cli_fixed, NULL,                              \
                   "the engine runs every layer on the CPU"),                                      \
        CLI_OPTION("-dev, --device", "cpu|none|auto", cli_fixed, NULL,                             \
                   "the engine runs on the CPU"),                                                  \
        CLI_FLAG("--untuned", &(overrides)->untuned, "ignore the tuned settings")

// Fills `setup` and opens its model, unless it is too big for memory. The caller closes the engine.
pt_engine *cli_open_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                           pt_error *error);

// The same for writing text: the context is Auto by default, and what is too big shrinks. It
// leaves cli_note_settings to the caller, so that a prompt that is refused gets one line.
pt_engine *cli_open_fitted_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                                  pt_error *error);

void cli_note_settings(const pt_setup *setup);

typedef struct cli_description {
    char text[256];
} cli_description;

// "2 threads on cores 6-7".
cli_description cli_describe_team(const pt_team *team);

// "dotprod kernels, f16 cache, prefill with 8 threads on cores 0-7, decode with ...".
cli_description cli_describe_config(const pt_config *config);
