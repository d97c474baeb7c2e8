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

cli_parser cli_tier;            // pt_overrides
cli_parser cli_kv_type;         // pt_overrides
cli_parser cli_context;         // size_t, as pt_context_parse reads it
cli_parser cli_engine;          // pt_backend_choice
cli_parser cli_device_name;     // pt_backend_choice
cli_parser cli_layers;          // pt_backend_choice
cli_parser cli_workers;         // pt_rpc_workers
cli_parser cli_flash_attention; // pt_overrides

#define CLI_BUILD_OPTION(choice, help) CLI_OPTION("--engine", "ENGINE", cli_engine, choice, help)

#define CLI_LAYERS_OPTION(choice)                                                                  \
    CLI_OPTION("-ngl, --n-gpu-layers", "N|all|auto", cli_layers, choice,                           \
               "layers to run on the device", CLI_RANGE(0, INT32_MAX))

#define CLI_WORKERS_OPTION(workers)                                                                \
    CLI_OPTION("--rpc", "HOST:PORT,...", cli_workers, workers, "llama.cpp's RPC workers to use")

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
        CLI_BUILD_OPTION(&(overrides)->backend,                                                    \
                         "native, llama.cpp, or a build that 'palmtune backend' lists"),           \
        CLI_OPTION("-dev, --device", "DEVICE", cli_device_name, &(overrides)->backend,             \
                   "auto, cpu, or one that 'palmtune device' lists"),                              \
        CLI_LAYERS_OPTION(&(overrides)->backend),                                                  \
        CLI_OPTION("-fa, --flash-attn", "on|off|auto|1|0", cli_flash_attention, overrides,         \
                   "llama.cpp's flash attention; off implies that engine"),                        \
        CLI_WORKERS_OPTION(&(overrides)->workers),                                                 \
        CLI_FLAG("--untuned", &(overrides)->untuned,                                               \
                 "ignore the tuned settings and the backend setting")

// Fills `setup` and opens its model, unless it is too big for memory. The caller closes the engine.
pt_engine *cli_open_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                           pt_error *error);

// The same for writing text: the context is Auto by default, and what is too big shrinks. It
// leaves cli_note_settings to the caller, so that a prompt that is refused gets one line.
pt_engine *cli_open_fitted_engine(pt_setup *setup, const char *name, const pt_overrides *overrides,
                                  pt_error *error);

void cli_note_settings(const pt_setup *setup);

// Takes what pt_builds_json gives.
void cli_print_builds(const json_t *builds);
