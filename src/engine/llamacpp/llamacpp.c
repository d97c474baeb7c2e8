#include "engine/llamacpp/llamacpp.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "engine/common.h"
#include "engine/llamacpp/completion.h"

static const double default_stall_seconds = 120;

// Until it is configured, a server can be needed only for its tokenizer.
static const pt_config least_config = {
    .prefill.threads = 1, .decode.threads = 1, .context = 64, .batch = 32};

static void close_engine(pt_engine *engine) {
    pt_llama_session *self = pt_llama_session_of(engine);
    pt_llama_server_stop(&self->server);
    pt_tokenizer_close(self->tokenizer);
    pt_gguf_close(self->file);
    free(self->text.items);
    free(self);
}

// Cores are not among them: those change while it runs.
static bool same_flags(const pt_config *a, const pt_config *b) {
    return a->prefill.threads == b->prefill.threads && a->decode.threads == b->decode.threads &&
           a->kv_type == b->kv_type && a->context == b->context && a->batch == b->batch &&
           strcmp(a->backend.device, b->backend.device) == 0 &&
           a->backend.layers == b->backend.layers &&
           a->backend.flash_attention == b->backend.flash_attention;
}

static bool configure(pt_engine *engine, const pt_config *config, pt_error *error) {
    pt_llama_session *self = pt_llama_session_of(engine);
    pt_config settled = *config;
    if (!pt_config_settle(&settled, engine->info.trained_context, error))
        return false;
    // The spare tokens must not be what switches a model to its factors for long texts.
    size_t limit = self->shape.short_context;
    if (limit > PT_LLAMA_SPARE_TOKENS && settled.context <= limit)
        settled.context = pt_min(settled.context, limit - PT_LLAMA_SPARE_TOKENS);
    pt_token *text = pt_allocate(settled.context + PT_LLAMA_SPARE_TOKENS, sizeof *text, error);
    if (!text)
        return false;
    if (!same_flags(&settled, &self->config))
        pt_llama_server_stop(&self->server);
    free(self->text.items);
    self->text = (pt_tokens){text, 0};
    self->config = settled;
    engine->info.context = settled.context;
    engine->info.cores_refused = false;
    return true;
}

static pt_footprint footprint(const pt_engine *engine, const pt_config *config) {
    return pt_llama_footprint(&((const pt_llama_session *)engine)->shape, &engine->info, config);
}

static void unload(pt_llama_session *self) {
    pt_llama_server_stop(&self->server);
    self->text.count = 0;
}

static bool load(pt_engine *engine, const pt_progress *progress, pt_error *error) {
    pt_llama_session *self = pt_llama_session_of(engine);
    if (pt_llama_server_runs(&self->server))
        return true;
    unload(self);
    if (pt_llama_start(self, progress, error) &&
        pt_completion_greet(self, PT_SUBTASK(progress, "loading the model into llama.cpp", 1),
                            error))
        return true;
    unload(self);
    pt_error_prefix(error, "cannot load %s", pt_gguf_path(self->file));
    return false;
}

static pt_released relieve(pt_engine *engine, pt_memory memory) {
    pt_llama_session *self = pt_llama_session_of(engine);
    if (!self->server.child || !pt_memory_is_short(memory, 0))
        return PT_RELEASED_NOTHING;
    unload(self);
    return PT_RELEASED_MODEL;
}

static bool read_tokens(const pt_llama_session *self, const json_t *ids, pt_tokens *tokens,
                        pt_error *error) {
    if (!json_is_array(ids))
        return PT_FAIL(error, "llama-server gave no tokens");
    *tokens = (pt_tokens){pt_allocate(json_array_size(ids), sizeof(pt_token), error),
                          json_array_size(ids)};
    bool read = tokens->items != NULL;
    for (size_t i = 0; read && i < tokens->count; i++)
        read = pt_llama_read_token(self, json_array_get(ids, i), &tokens->items[i], error);
    return read;
}

static bool encode_there(void *engine, pt_span text, bool add_special, pt_tokens *tokens,
                         pt_error *error) {
    pt_llama_session *self = engine;
    if (!load(engine, NULL, error))
        return false;
    json_t *answer = NULL;
    pt_llama_request request = {"/tokenize",
                                json_pack("{ss% sb sb}", "content", text.data, text.size,
                                          "add_special", add_special, "parse_special", false),
                                self->stall_seconds, pt_llama_keep_last, (void *)&answer};
    bool encoded = (request.body || PT_REFUSE(error, PT_CAUSE_REQUEST,
                                              "the text is not UTF-8, which llama-server needs")) &&
                   pt_llama_server_send(&self->server, &request, NULL, error) &&
                   read_tokens(self, json_object_get(answer, "tokens"), tokens, error);
    json_decref(answer);
    return encoded;
}

static bool tokenize(pt_engine *engine, pt_span text, pt_encode_options options, pt_tokens *tokens,
                     pt_error *error) {
    return pt_tokenizer_encode(pt_llama_session_of(engine)->tokenizer, text, options, tokens,
                               error);
}

static pt_tokens text_of(const pt_engine *engine) {
    const pt_llama_session *self = (const pt_llama_session *)engine;
    return (pt_tokens){self->text.items,
                       pt_llama_server_runs(&self->server) ? self->text.count : 0};
}

static const pt_engine_calls calls = {
    .close = close_engine,
    .configure = configure,
    .footprint = footprint,
    .load = load,
    .relieve = relieve,
    .tokenize = tokenize,
    .generate = pt_llama_generate,
    .score = pt_llama_score,
    .measure = pt_llama_measure,
    .text = text_of,
    .save_state = pt_llama_save_state,
    .restore_state = pt_llama_restore_state,
};

static bool read_model(pt_llama_session *self, const char *path, pt_error *error) {
    self->file = pt_gguf_open_any_type(path, error);
    if (!self->file || !pt_llama_shape_read(&self->shape, self->file, &self->engine.info, error))
        return false;
    self->tokenizer =
        pt_tokenizer_open_any(self->file, (pt_lent_encoder){encode_there, self}, error);
    if (!self->tokenizer)
        return false;
    self->engine.info.vocabulary = pt_tokenizer_size(self->tokenizer);
    if (self->engine.info.vocabulary == 0)
        return PT_FAIL(error, "%s has no tokens", path);
    // The server has another working folder.
    return realpath(path, self->model.text) || PT_FAIL_ERRNO(error, "cannot resolve %s", path);
}

pt_engine *pt_llamacpp_engine_prepare(const pt_llamacpp_source *source, pt_error *error) {
    pt_llama_session *self = pt_allocate(1, sizeof *self, error);
    if (!self)
        return NULL;
    self->engine.calls = &calls;
    self->build = *source->build;
    self->stall_seconds = source->stall_seconds > 0 ? source->stall_seconds : default_stall_seconds;
    const char *workers = source->rpc_workers ? source->rpc_workers : "";
    if (pt_path_format(&self->folder, error, "%s", source->folder) &&
        pt_path_format(&self->rpc_workers, error, "%s", workers) &&
        read_model(self, source->path, error) && configure(&self->engine, &least_config, error))
        return &self->engine;
    close_engine(&self->engine);
    return NULL;
}
