// What everything above an engine may ask of it. An engine holds one model and the state of one
// text, and is used by one thread at a time.
#pragma once

#include <stdio.h>

#include "base/progress.h"
#include "base/span.h"
#include "engine/config.h"
#include "engine/footprint.h"
#include "engine/sampling.h"
#include "text/tokens.h"

typedef struct pt_engine pt_engine;

typedef struct pt_engine_info {
    const char *architecture;
    size_t vocabulary;
    size_t layers;
    size_t trained_context;
    size_t context; // The one in force.
    uint64_t parameters;
    uint64_t weight_bytes;           // Of all the file's tensors.
    uint64_t decode_bytes;           // Of the file's tensors that each decoded token reads.
    uint64_t kv_bytes_per_token;     // That the cache grows by, in f16.
    size_t window;                   // Of the layers that keep only their last positions, or 0.
    uint64_t window_bytes_per_token; // In those layers, in f16.
    uint64_t recurrent_bytes;        // Which each token reads and writes.
    uint64_t prefill_products;       // Multiply-adds in the layers' matrices, for one token.
    bool cores_refused; // The system did not grant a core set that the config asks for.
    bool packed_now;    // The weights were not found packed when they were last loaded.
} pt_engine_info;

typedef struct pt_native_source {
    const char *path; // Of a GGUF file.
    // Packed weights are kept here; if this is NULL or has no room, in memory, where they must fit.
    const char *cache_folder;
    pt_memory (*read_memory)(const char *root); // Normally pt_memory_read.
} pt_native_source;

// An engine on our own kernels that has read no weights. It can describe, tokenize and give
// footprints; the rest needs pt_engine_configure and pt_engine_load first.
pt_engine *pt_native_engine_prepare(const pt_native_source *source, pt_error *error);

// Prepares, configures and loads.
pt_engine *pt_native_engine_open(const char *path, const pt_config *config,
                                 const char *cache_folder, const pt_progress *progress,
                                 pt_error *error);
void pt_engine_close(pt_engine *engine);

const pt_engine_info *pt_engine_describe(const pt_engine *engine);

// Changes the settings without loading the weights again, and forgets the text. After a failure
// the old settings still hold.
bool pt_engine_configure(pt_engine *engine, const pt_config *config, pt_error *error);

// What the engine would take under `config`, by the sizes that it allocates with.
pt_footprint pt_engine_footprint(const pt_engine *engine, const pt_config *config);

// Brings in the weights unless they are there. Each call that needs them does this itself.
bool pt_engine_load(pt_engine *engine, const pt_progress *progress, pt_error *error);

typedef enum pt_released { PT_RELEASED_NOTHING, PT_RELEASED_CACHE, PT_RELEASED_MODEL } pt_released;

// For an idle engine, with a fresh reading. If memory is short it gives up one thing a call: first
// its cache, and so its text, then its weights.
pt_released pt_engine_relieve(pt_engine *engine, pt_memory memory);

bool pt_engine_tokenize(pt_engine *engine, pt_span text, pt_encode_options options,
                        pt_tokens *tokens, pt_error *error);

enum { PT_MAX_ALTERNATIVES = 20 };

typedef struct pt_option {
    pt_token token;
    pt_span piece; // It may split a character. For a control token, its name.
    float logprob; // By the model's own logits, before any sampling setting or grammar.
} pt_option;

// One token of a reply. It lasts for the call that gets it.
typedef struct pt_written {
    pt_option chosen;
    bool is_control;
    const pt_option *alternatives; // The likeliest first.
    size_t alternative_count;
} pt_written;

// How a reply is chosen, whatever the prompt.
typedef struct pt_decoding {
    size_t max_tokens; // With 0, the prompt is only read.
    pt_sampling sampling;
    bool no_speculation; // Speculation changes the time that a reply takes, and nothing else.
    bool never_ends;     // No token that ends the text is chosen. Not with a grammar.
    bool logprobs;       // Without it they are 0.
    size_t alternatives; // Up to PT_MAX_ALTERNATIVES, with logprobs.
} pt_decoding;

typedef struct pt_generation {
    pt_tokens prompt; // What it shares with the engine's text is not read again.
    pt_decoding decoding;
    const char *grammar; // NULL, or GBNF that the reply follows. It cannot write a control token.
    // Gets each token but the one that ends the text; false stops.
    bool (*on_token)(void *context, const pt_written *written);
    void *context;
} pt_generation;

typedef enum pt_finish {
    PT_FINISH_END_OF_TEXT,
    PT_FINISH_MAX_TOKENS,
    PT_FINISH_CONTEXT_FULL,
    PT_FINISH_STOPPED,
} pt_finish;

typedef struct pt_generation_report {
    pt_finish finish;
    size_t reused_tokens; // Of the prompt.
    size_t generated_tokens;
    size_t decoded_tokens; // In `decode_seconds`: not the first, which comes from the prefill.
    size_t drafted_tokens;
    size_t accepted_tokens; // Of the drafted ones.
    double prefill_seconds;
    double decode_seconds;
} pt_generation_report;

// Whether the prompt and the settings are ones that pt_engine_generate takes.
bool pt_engine_accepts(const pt_engine *engine, const pt_generation *generation, pt_error *error);

bool pt_engine_generate(pt_engine *engine, const pt_generation *generation,
                        const pt_progress *progress, pt_generation_report *report, pt_error *error);

typedef struct pt_scoring {
    pt_tokens text; // Read from an empty state, a batch at a time.
    size_t first;   // The first position whose logits are wanted.
    // Gets the logits for the token after `position`, in order, one for each vocabulary entry.
    void (*on_logits)(void *context, size_t position, const float *logits);
    void *context;
} pt_scoring;

bool pt_engine_score(pt_engine *engine, const pt_scoring *scoring, const pt_progress *progress,
                     pt_error *error);

// One timed run on seeded tokens, as llama-bench does it: with `depth` tokens already read, read
// `prefill` more in batches, then `decode` more one at a time, with logits but no sampling.
typedef struct pt_trial {
    size_t depth; // Not timed, and kept from one trial to the next.
    size_t prefill;
    size_t decode;
    bool all_logits;       // For every prefill token, as speculation needs, not only the last.
    double *token_seconds; // NULL, or room for the time of each decoded token.
} pt_trial;

typedef struct pt_trial_times {
    double prefill_seconds;
    double decode_seconds;
} pt_trial_times;

bool pt_engine_measure(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                       pt_trial_times *times, pt_error *error);

// The tokens whose state the engine holds. They last until its next call.
pt_tokens pt_engine_text(const pt_engine *engine);

// How many tokens at the start of `prompt` it would not read again. A model that cannot go back to
// every position may need more than those that its text lacks.
size_t pt_engine_reusable(const pt_engine *engine, pt_tokens prompt);

// About the size of a checkpoint of its text, under the config in force.
uint64_t pt_engine_state_bytes(const pt_engine *engine, const pt_config *config);

// Writes that checkpoint.
bool pt_engine_save_state(pt_engine *engine, FILE *stream, const pt_progress *progress,
                          pt_error *error);

// Takes up a checkpoint's text, or any start of it that has the first `wanted` tokens. A model
// that cannot go back to every position may take up less, or keep its own text. A checkpoint that
// is damaged, or from another model or cache layout, is refused, and the engine stays usable.
bool pt_engine_restore_state(pt_engine *engine, pt_span state, size_t wanted, pt_error *error);
