#include "chat/builtin/usage.h"

#include <math.h>

#include "base/numbers.h"
#include "chat/builtin/conversation.h"
#include "chat/loaded_model.h"
#include "store/result.h"

typedef struct count {
    size_t tokens;
    size_t dropped;
} count;

static bool count_prompt(pt_loaded_model *model, const json_t *conversation, size_t messages,
                         bool with_tools, count *counted, pt_error *error) {
    pt_request request;
    bool built = pt_conversation_request(&request, conversation, messages, NULL, error);
    pt_chat chat = request.chat;
    chat.tools = with_tools ? chat.tools : NULL;
    built =
        built && pt_loaded_model_count(model, &chat, &counted->tokens, &counted->dropped, error);
    pt_conversation_request_release(&request);
    return built;
}

// A template may mix the parts, so each is what it adds to those before it.
static json_t *describe_context(pt_loaded_model *model, const json_t *conversation,
                                pt_error *error) {
    size_t messages = json_array_size(json_object_get(conversation, "messages"));
    count bare;
    count armed;
    count whole;
    if (!count_prompt(model, conversation, 0, false, &bare, error) ||
        !count_prompt(model, conversation, 0, true, &armed, error) ||
        !count_prompt(model, conversation, messages, true, &whole, error))
        return NULL;
    size_t start = pt_min(armed.tokens, whole.tokens);
    size_t system = pt_min(bare.tokens, start);
    return pt_json_made(json_pack("{sI sI sI sI sI sI}", "size",
                                  (json_int_t)pt_engine_describe(model->engine)->context, "used",
                                  (json_int_t)whole.tokens, "system", (json_int_t)system, "tools",
                                  (json_int_t)(start - system), "history",
                                  (json_int_t)(whole.tokens - start), "dropped_messages",
                                  (json_int_t)whole.dropped),
                        error);
}

static json_t *describe_runtime(const pt_loaded_model *model, const json_t *conversation) {
    const pt_setup *setup = &model->setup;
    const pt_config *config = &setup->config;
    return json_pack("{sO so so so sb so sI}", "model", json_object_get(conversation, "model"),
                     "backend", pt_json_text(pt_backend_describe(&config->backend).text), "label",
                     pt_json_text(pt_config_describe(config).text), "settings",
                     pt_result_settings(config), "tuned", setup->tuned, "tuned_tokens_per_second",
                     pt_json_real(setup->tuned_rate > 0 ? setup->tuned_rate : NAN), "memory_bytes",
                     (json_int_t)pt_footprint_total(pt_engine_footprint(model->engine, config)));
}

json_t *pt_conversation_usage(const pt_runner *runner, const json_t *conversation,
                              pt_error *error) {
    pt_loaded_model *model = pt_runner_model(runner);
    json_t *context = describe_context(model, conversation, error);
    if (!context)
        return NULL;
    return pt_json_made(
        json_pack("{so so}", "context", context, "runtime", describe_runtime(model, conversation)),
        error);
}
