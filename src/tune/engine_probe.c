#include "tune/engine_probe.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "tune/divergence.h"
#include "tune/plan.h"

static const char fixed_text[] =
    "The ferry leaves the harbour at seven each morning and reaches the island about two hours "
    "later, if the sea is calm.";

// The text is short because the reference kernels are slow. Its last positions are compared.
enum { TEXT_TOKENS = 17, POSITIONS = 6 };

typedef struct engine_probe {
    pt_engine *engine;
    pt_config config; // The engine's, or zeros before the first.
    pt_tokens text;
    size_t vocabulary;
    float *reference; // The logits of each compared position.
    bool has_reference;
    double divergence;
    // The text that a trial at some depth starts from, since configuring forgets it.
    struct saved_text {
        size_t depth;
        char *state;
        size_t size;
    } saved[PT_KV_TYPE_COUNT];
} engine_probe;

static bool is_configured(const engine_probe *probe, const pt_config *config) {
    const pt_config *current = &probe->config;
    return current->context == config->context &&
           pt_configs_agree_on(PT_PREFILL, current, config) &&
           pt_configs_agree_on(PT_DECODE, current, config);
}

static bool configure(engine_probe *probe, const pt_config *config, pt_error *error) {
    if (!pt_engine_configure(probe->engine, config, error))
        return false;
    probe->config = *config;
    return true;
}

static void on_logits(void *context, size_t position, const float *logits) {
    engine_probe *probe = context;
    float *reference = probe->reference + (probe->text.count - 1 - position) * probe->vocabulary;
    if (!probe->has_reference)
        memcpy(reference, logits, probe->vocabulary * sizeof *logits);
    probe->divergence += pt_divergence(reference, logits, probe->vocabulary) / POSITIONS;
}

static bool check(void *context, const pt_config *config, const pt_progress *progress,
                  pt_check *result, pt_error *error) {
    engine_probe *probe = context;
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

static bool measure(void *context, const pt_config *config, const pt_trial *trial,
                    const pt_progress *progress, pt_trial_times *times, pt_error *error) {
    engine_probe *probe = context;
    struct saved_text *saved = &probe->saved[config->kv_type];
    bool is_saved = trial->depth == saved->depth;
    if (!is_configured(probe, config)) {
        if (!configure(probe, config, error))
            return false;
        pt_error ignored; // If the state is refused, the trial reads its text again.
        if (is_saved && saved->state)
            pt_engine_restore_state(probe->engine, (pt_span){saved->state, saved->size},
                                    saved->depth, &ignored);
    }
    if (!pt_engine_measure(probe->engine, trial, progress, times, error))
        return false;
    return is_saved || trial->depth == 0 || save_text(probe->engine, saved, trial->depth, error);
}

static bool prepare(engine_probe *probe, pt_error *error) {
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

bool pt_engine_probe_open(pt_probe *probe, pt_engine *engine, pt_error *error) {
    const pt_engine_info *info = pt_engine_describe(engine);
    engine_probe *state = pt_allocate(1, sizeof *state, error);
    if (!state)
        return false;
    *state = (engine_probe){.engine = engine, .vocabulary = info->vocabulary};
    *probe = (pt_probe){check, measure, state, pt_min(info->trained_context, info->context)};
    if (prepare(state, error))
        return true;
    pt_engine_probe_close(probe);
    return false;
}

void pt_engine_probe_close(pt_probe *probe) {
    engine_probe *state = probe->context;
    for (size_t i = 0; i < PT_KV_TYPE_COUNT; i++)
        free(state->saved[i].state);
    free(state->reference);
    free(state->text.items);
    free(state);
    probe->context = NULL;
}
