// The checks that hold for every engine, then the call.
#include "engine/implementation.h"

static bool check_fits(const pt_engine *engine, const char *what, size_t count, pt_error *error) {
    if (count > engine->info.context)
        return PT_REFUSE(error, PT_CAUSE_TOO_LONG,
                         "the %s has %zu tokens, more than the context of %zu", what, count,
                         engine->info.context);
    return true;
}

static bool check_tokens(const pt_engine *engine, const char *what, pt_tokens tokens,
                         pt_error *error) {
    if (tokens.count == 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the %s is empty", what);
    for (size_t i = 0; i < tokens.count; i++)
        if (tokens.items[i] < 0 || (size_t)tokens.items[i] >= engine->info.vocabulary)
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "the %s has token %d, outside the vocabulary of %zu", what,
                             tokens.items[i], engine->info.vocabulary);
    return check_fits(engine, what, tokens.count, error);
}

void pt_engine_close(pt_engine *engine) {
    if (engine)
        engine->calls->close(engine);
}

const pt_engine_info *pt_engine_describe(const pt_engine *engine) {
    return &engine->info;
}

bool pt_engine_configure(pt_engine *engine, const pt_config *config, pt_error *error) {
    return engine->calls->configure(engine, config, error);
}

pt_footprint pt_engine_footprint(const pt_engine *engine, const pt_config *config) {
    return engine->calls->footprint(engine, config);
}

bool pt_engine_load(pt_engine *engine, const pt_progress *progress, pt_error *error) {
    return engine->calls->load(engine, progress, error);
}

pt_released pt_engine_relieve(pt_engine *engine, pt_memory memory) {
    return engine->calls->relieve(engine, memory);
}

bool pt_engine_tokenize(pt_engine *engine, pt_span text, pt_encode_options options,
                        pt_tokens *tokens, pt_error *error) {
    return engine->calls->tokenize(engine, text, options, tokens, error);
}

bool pt_engine_accepts(const pt_engine *engine, const pt_generation *generation, pt_error *error) {
    const pt_decoding *decoding = &generation->decoding;
    if (decoding->alternatives > PT_MAX_ALTERNATIVES)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "%zu alternatives are wanted; the limit is %d",
                         decoding->alternatives, PT_MAX_ALTERNATIVES);
    return check_tokens(engine, "prompt", generation->prompt, error) &&
           pt_sampling_check(&decoding->sampling, engine->info.vocabulary, error);
}

bool pt_engine_generate(pt_engine *engine, const pt_generation *generation,
                        const pt_progress *progress, pt_generation_report *report,
                        pt_error *error) {
    *report = (pt_generation_report){.finish = PT_FINISH_STOPPED};
    return pt_engine_accepts(engine, generation, error) &&
           pt_engine_load(engine, progress, error) &&
           engine->calls->generate(engine, generation, progress, report, error);
}

bool pt_engine_score(pt_engine *engine, const pt_scoring *scoring, const pt_progress *progress,
                     pt_error *error) {
    return check_tokens(engine, "text", scoring->text, error) &&
           pt_engine_load(engine, progress, error) &&
           engine->calls->score(engine, scoring, progress, error);
}

bool pt_engine_measure(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                       pt_trial_times *times, pt_error *error) {
    *times = (pt_trial_times){0};
    size_t count;
    if (__builtin_add_overflow(trial->depth, trial->prefill, &count) ||
        __builtin_add_overflow(count, trial->decode, &count))
        count = SIZE_MAX;
    return check_fits(engine, "trial", count, error) && pt_engine_load(engine, progress, error) &&
           engine->calls->measure(engine, trial, progress, times, error);
}

pt_tokens pt_engine_text(const pt_engine *engine) {
    return engine->calls->text(engine);
}

size_t pt_engine_reusable(const pt_engine *engine, pt_tokens prompt) {
    size_t shared = pt_tokens_shared(pt_engine_text(engine), prompt);
    return engine->calls->reach ? engine->calls->reach(engine, shared) : shared;
}

uint64_t pt_engine_state_bytes(const pt_engine *engine, const pt_config *config) {
    if (engine->calls->state_bytes)
        return engine->calls->state_bytes(engine);
    pt_config filled = *config;
    filled.context = pt_engine_text(engine).count;
    return pt_engine_footprint(engine, &filled).cache;
}

bool pt_engine_save_state(pt_engine *engine, FILE *stream, const pt_progress *progress,
                          pt_error *error) {
    return pt_engine_load(engine, progress, error) &&
           engine->calls->save_state(engine, stream, progress, error);
}

bool pt_engine_restore_state(pt_engine *engine, pt_span state, size_t wanted, pt_error *error) {
    return pt_engine_load(engine, NULL, error) &&
           engine->calls->restore_state(engine, state, wanted, error);
}
