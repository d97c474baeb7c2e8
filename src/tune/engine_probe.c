#include "tune/engine_probe.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "tune/backend.h"
#include "tune/divergence.h"
#include "tune/plan.h"

static const char fixed_text[] =
    "The ferry leaves the harbour at seven each morning and reaches the island about two hours "
    "later, if the sea is calm.";

// The text is short because the reference kernels are slow. Its last positions are compared.
enum { TEXT_TOKENS = 17, POSITIONS = 6 };

typedef struct engine_probe {
    const pt_setup *setup;
    const pt_builds *builds;
    pt_engine *engine; // NULL after it failed to open.
    pt_config config;  // The engine's.
    pt_tokens text;
    size_t vocabulary;
    float *reference; // The logits of each compared position.
    bool has_reference;
    double divergence;
    // The native engine's text that a trial at some depth starts from; configuring forgets it.
    struct saved_text {
        size_t depth;
        char *state;
        size_t size;
    } saved[PT_KV_TYPE_COUNT];
    bool forgot_text;
} engine_probe;

static bool is_configured(const engine_probe *probe, const pt_config *config) {
    const pt_config *current = &probe->config;
    return probe->engine && current->context == config->context &&
           pt_configs_agree_on(PT_PREFILL, current, config) &&
           pt_configs_agree_on(PT_DECODE, current, config);
}

static bool is_native(const pt_config *config) {
    return !config->backend.build[0];
}

static bool has_engine_for(const engine_probe *probe, const pt_config *config) {
    return probe->engine && strcmp(probe->config.backend.build, config->backend.build) == 0;
}

static bool use_engine(engine_probe *probe, const pt_config *config, pt_error *error) {
    if (has_engine_for(probe, config))
        return true;
    pt_engine_close(probe->engine);
    const pt_llamacpp_build *build =
        is_native(config) ? NULL : pt_builds_get(probe->builds, config->backend.build, error);
    probe->engine =
        build || is_native(config) ? pt_backend_prepare_on(probe->setup, build, error) : NULL;
    probe->config = (pt_config){.backend = config->backend};
    return probe->engine != NULL;
}

// The native engine was fitted with more than any trial needs.
static bool configure(engine_probe *probe, const pt_config *config, pt_error *error) {
    pt_config fitted = *config;
    if (!use_engine(probe, config, error) ||
        (!is_native(config) && !pt_fit_shrink(probe->engine, &fitted, probe->setup->device.memory,
                                              (pt_fit_leeway){0}, &(pt_error){0}, error)) ||
        !pt_engine_configure(probe->engine, config, error))
        return false;
    probe->config = *config;
    return true;
}

static void on_logits(void *context, size_t position, const float *logits) {
    engine_probe *probe = context;
    float *reference = probe->reference + (probe->text.count - 1 - position) * probe->vocabulary;
    if (!probe->has_reference)
        memcpy(reference, logits, probe->vocabulary * sizeof *logits);
    probe->divergence += (is_native(&probe->config) ? pt_divergence : pt_divergence_at_top)(
                             reference, logits, probe->vocabulary) /
                         POSITIONS;
}

// Not before the first check, since it may need a child, which may fail.
static bool prepare_text(engine_probe *probe, pt_error *error) {
    free(probe->text.items);
    probe->text = (pt_tokens){0};
    const pt_encode_options options = {.add_special = true};
    if (!pt_engine_tokenize(probe->engine, pt_span_of(fixed_text), options, &probe->text, error))
        return false;
    probe->text.count = pt_min(probe->text.count, TEXT_TOKENS);
    if (probe->text.count <= POSITIONS)
        return PT_FAIL(error, "the model's vocabulary makes only %zu tokens of the test text",
                       probe->text.count);
    probe->reference = pt_allocate(POSITIONS * probe->vocabulary, sizeof(float), error);
    return probe->reference != NULL;
}

static bool check(void *context, const pt_config *config, const pt_progress *progress,
                  pt_check *result, pt_error *error) {
    engine_probe *probe = context;
    if (!use_engine(probe, config, error) || (!probe->reference && !prepare_text(probe, error)))
        return false;
    // All but the last token make one batch, so the kernels of both phases have a say.
    pt_config split = *config;
    split.batch = probe->text.count - 1;
    split.context = probe->text.count;
    const pt_scoring scoring = {probe->text, probe->text.count - POSITIONS, on_logits, probe};
    probe->divergence = 0;
    if (!configure(probe, &split, error) ||
        !pt_engine_score(probe->engine, &scoring, progress, error))
        return false;
    probe->has_reference = true;
    *result = (pt_check){probe->divergence, pt_engine_describe(probe->engine)->cores_refused};
    return true;
}

static bool save_text(pt_engine *engine, struct saved_text *saved, size_t depth, pt_error *error) {
    free(saved->state);
    *saved = (struct saved_text){.depth = depth};
    FILE *stream = open_memstream(&saved->state, &saved->size);
    if (!stream)
        return PT_FAIL_ERRNO(error, "cannot keep a trial's text");
    bool written = pt_engine_save_state(engine, stream, NULL, error);
    fclose(stream);
    return written;
}

static bool start(void *context, const pt_config *config, const pt_progress *progress, bool *fresh,
                  pt_error *error) {
    engine_probe *probe = context;
    if (is_configured(probe, config))
        return true;
    *fresh = !is_native(config) || !has_engine_for(probe, config);
    probe->forgot_text = true;
    return configure(probe, config, error) && pt_engine_load(probe->engine, progress, error);
}

static bool measure(void *context, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    engine_probe *probe = context;
    struct saved_text *saved = &probe->saved[config->kv_type];
    bool keeps_text = is_native(config) && trial->depth > 0;
    bool is_saved = trial->depth == saved->depth;
    pt_error ignored; // If the state is refused, the trial reads its text again.
    if (keeps_text && is_saved && probe->forgot_text && saved->state)
        pt_engine_restore_state(probe->engine, (pt_span){saved->state, saved->size}, saved->depth,
                                &ignored);
    probe->forgot_text = false;
    return pt_engine_measure(probe->engine, trial, progress, times, error) &&
           (!keeps_text || is_saved || save_text(probe->engine, saved, trial->depth, error));
}

bool pt_engine_probe_open(pt_probe *probe, pt_engine *engine, const pt_setup *setup,
                          const pt_builds *builds, pt_error *error) {
    const pt_engine_info *info = pt_engine_describe(engine);
    engine_probe *state = pt_allocate(1, sizeof *state, error);
    if (!state) {
        pt_engine_close(engine);
        return false;
    }
    *state = (engine_probe){
        setup, builds, engine, {.backend = setup->config.backend}, .vocabulary = info->vocabulary};
    *probe = (pt_probe){check, measure, state, pt_min(info->trained_context, info->context), start};
    return true;
}

void pt_engine_probe_close(pt_probe *probe) {
    engine_probe *state = probe->context;
    for (size_t i = 0; i < PT_KV_TYPE_COUNT; i++)
        free(state->saved[i].state);
    pt_engine_close(state->engine);
    free(state->reference);
    free(state->text.items);
    free(state);
    probe->context = NULL;
}
