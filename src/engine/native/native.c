// The native engine: a model file, its packed weights and a session, behind the engine interface.
#include <stdlib.h>

#include "engine/common.h"
#include "engine/implementation.h"
#include "engine/native/checkpoint.h"
#include "engine/native/generate.h"
#include "engine/native/model_reader.h"
#include "engine/native/tasks.h"
#include "engine/native/weights.h"

typedef struct native_engine {
    pt_engine engine;
    pt_gguf *file;
    pt_tokenizer *tokenizer;
    pt_token_tree *token_tree; // Made for the first grammar.
    pt_model model;
    pt_path cache_folder; // Empty for none.
    pt_memory (*read_memory)(const char *root);
    size_t weight_bytes;
    pt_weights weights;
    pt_session *session;
} native_engine;

static native_engine *native(pt_engine *engine) {
    return (native_engine *)engine;
}

static void close_engine(pt_engine *engine) {
    native_engine *self = native(engine);
    pt_session_free(self->session);
    pt_weights_free(&self->weights);
    pt_model_free(&self->model);
    pt_token_tree_free(self->token_tree);
    pt_tokenizer_close(self->tokenizer);
    pt_gguf_close(self->file);
    free(self);
}

static void note_refused_cores(native_engine *self) {
    self->engine.info.cores_refused = pt_pool_cores_refused(self->session->prefill_pool) ||
                                      pt_pool_cores_refused(self->session->decode_pool);
}

static bool configure(pt_engine *engine, const pt_config *config, pt_error *error) {
    native_engine *self = native(engine);
    pt_session *session = pt_session_create(&self->model, config, error);
    if (!session)
        return false;
    pt_session_free(self->session);
    self->session = session;
    engine->info.context = session->config.context;
    note_refused_cores(self);
    return true;
}

static pt_footprint footprint(const pt_engine *engine, const pt_config *config) {
    const native_engine *self = (const native_engine *)engine;
    pt_footprint sum = pt_session_footprint(&self->model, config);
    sum.weights = self->weight_bytes;
    sum.rest += pt_tokenizer_bytes(self->tokenizer) + PT_NATIVE_PROGRAM_BYTES;
    return sum;
}

static bool load(pt_engine *engine, const pt_progress *progress, pt_error *error) {
    native_engine *self = native(engine);
    if (pt_weights_are_loaded(&self->weights))
        return true;
    pt_footprint needed = footprint(engine, &self->session->config);
    pt_weights_room room = {self->cache_folder.text[0] ? self->cache_folder.text : NULL,
                            pt_fit_judge(needed, self->read_memory(NULL)) == PT_FITS};
    bool loaded = pt_weights_load(&self->weights, &self->model, self->file, room,
                                  self->session->prefill_pool, progress, error);
    engine->info.packed_now = self->weights.packed_now;
    return loaded;
}

static pt_released relieve(pt_engine *engine, pt_memory memory) {
    native_engine *self = native(engine);
    if (!pt_weights_are_loaded(&self->weights) ||
        !pt_memory_is_short(memory, self->weights.cached.size))
        return PT_RELEASED_NOTHING;
    bool had_text = self->session->text.count > 0;
    pt_session_release(self->session);
    if (had_text)
        return PT_RELEASED_CACHE;
    pt_weights_free(&self->weights);
    return PT_RELEASED_MODEL;
}

static bool tokenize(pt_engine *engine, pt_span text, pt_encode_options options, pt_tokens *tokens,
                     pt_error *error) {
    return pt_tokenizer_encode(native(engine)->tokenizer, text, options, tokens, error);
}

static bool generate(pt_engine *engine, const pt_generation *generation,
                     const pt_progress *progress, pt_generation_report *report, pt_error *error) {
    native_engine *self = native(engine);
    if (generation->grammar && !self->token_tree) {
        self->token_tree = pt_token_tree_create(self->tokenizer, error);
        if (!self->token_tree)
            return false;
    }
    return pt_session_generate(self->session, self->tokenizer, self->token_tree, generation,
                               progress, report, error);
}

static bool score(pt_engine *engine, const pt_scoring *scoring, const pt_progress *progress,
                  pt_error *error) {
    return pt_session_score(native(engine)->session, scoring, progress, error);
}

static bool measure(pt_engine *engine, const pt_trial *trial, const pt_progress *progress,
                    pt_trial_times *times, pt_error *error) {
    bool measured = pt_session_measure(native(engine)->session, trial, progress, times, error);
    note_refused_cores(native(engine));
    return measured;
}

static pt_tokens text_of(const pt_engine *engine) {
    return ((const native_engine *)engine)->session->text;
}

static bool save_state(pt_engine *engine, FILE *stream, const pt_progress *progress,
                       pt_error *error) {
    native_engine *self = native(engine);
    return pt_checkpoint_save(self->session, pt_weights_identity(&self->weights, self->file),
                              stream, progress, error);
}

static bool restore_state(pt_engine *engine, pt_span state, size_t wanted, pt_error *error) {
    native_engine *self = native(engine);
    return pt_checkpoint_restore(self->session, pt_weights_identity(&self->weights, self->file),
                                 state, wanted, error);
}

static size_t reach(const pt_engine *engine, size_t position) {
    return pt_state_reach(&((const native_engine *)engine)->session->pass.state, position);
}

static uint64_t state_bytes(const pt_engine *engine) {
    return pt_checkpoint_bytes(((const native_engine *)engine)->session);
}

static const pt_engine_calls calls = {close_engine, configure,     footprint, load,       relieve,
                                      tokenize,     generate,      score,     measure,    text_of,
                                      save_state,   restore_state, reach,     state_bytes};

static pt_engine_info describe(const pt_model *model, const pt_gguf *file) {
    pt_engine_info info = {
        .architecture = model->plan.family->architecture,
        .vocabulary = model->plan.vocabulary,
        .layers = model->plan.layers,
        .trained_context = model->plan.context,
        .window = model->plan.window.size,
    };
    pt_describe_tensors(file, 1, &info);
    pt_recurrence recurrence = pt_recurrence_of(&model->plan);
    info.prefill_products = 0; // The layers after the last keeper see only a prompt's end.
    for (size_t index = 0; index <= pt_model_last_keeper(model); index++) {
        const pt_layer *layer = &model->layers[index];
        for (size_t role = 0; role < PT_LINEAR_ROLES; role++)
            info.prefill_products +=
                layer->linears[role].matrix.rows * layer->linears[role].matrix.columns;
        uint64_t kv_bytes = 2 * sizeof(uint16_t) * layer->plan.kv_heads * layer->plan.head_size;
        if (layer->plan.mixer == PT_MIX_ATTENTION)
            info.kv_bytes_per_token += kv_bytes;
        else if (layer->plan.mixer == PT_MIX_WINDOW)
            info.window_bytes_per_token += kv_bytes;
        else
            info.recurrent_bytes += recurrence.parts * recurrence.part_floats * sizeof(float);
    }
    return info;
}

static bool read_model(native_engine *self, const char *path, pt_error *error) {
    self->file = pt_gguf_open(path, error);
    if (!self->file || !pt_model_read(&self->model, self->file, error))
        return false;
    self->tokenizer = pt_tokenizer_open(self->file, error);
    if (!self->tokenizer)
        return false;
    if (pt_tokenizer_size(self->tokenizer) != self->model.plan.vocabulary)
        return PT_FAIL(error, "%s has %zu tokens, but embeddings for %u", path,
                       pt_tokenizer_size(self->tokenizer), self->model.plan.vocabulary);
    self->engine.info = describe(&self->model, self->file);
    self->weight_bytes = pt_weights_bytes(&self->model);
    return true;
}

pt_engine *pt_native_engine_prepare(const pt_native_source *source, pt_error *error) {
    native_engine *self = pt_allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->engine.calls = &calls;
    self->read_memory = source->read_memory;
    const char *folder = source->cache_folder ? source->cache_folder : "";
    if (pt_path_format(&self->cache_folder, error, "%s", folder) &&
        read_model(self, source->path, error))
        return &self->engine;
    close_engine(&self->engine);
    return NULL;
}

pt_engine *pt_native_engine_open(const char *path, const pt_config *config,
                                 const char *cache_folder, const pt_progress *progress,
                                 pt_error *error) {
    pt_engine *engine =
        pt_native_engine_prepare(&(pt_native_source){path, cache_folder, pt_memory_read}, error);
    if (engine && configure(engine, config, error) && load(engine, progress, error))
        return engine;
    pt_engine_close(engine);
    return NULL;
}
