// A config as the flags that this build's --help shows.
#include "base/numbers.h"
#include "engine/llamacpp/session.h"

typedef struct command {
    const pt_llamacpp_build *build;
    const char *words[64];
    size_t count;
    char numbers[12][24];
    size_t number_count;
} command;

// `value` may be NULL.
static void add(command *line, const char *flag, const char *value) {
    line->words[line->count++] = flag;
    if (value)
        line->words[line->count++] = value;
}

static bool add_if_known(command *line, const char *flag, const char *value) {
    bool known = pt_llamacpp_has_flag(line->build, flag);
    if (known)
        add(line, flag, value);
    return known;
}

static const char *number(command *line, size_t value) {
    char *text = line->numbers[line->number_count++];
    snprintf(text, sizeof *line->numbers, "%zu", value);
    return text;
}

static void add_privacy(command *line) {
    add(line, "--host", PT_SERVER_SOCKET);
    add(line, "--slot-save-path", "./");
    if (!add_if_known(line, "--no-ui", NULL))
        add_if_known(line, "--no-webui", NULL);
    add_if_known(line, "--offline", NULL);
}

// One slot and the memory that we planned: it adjusts nothing, and keeps no other prompts.
static void add_plainness(command *line) {
    add(line, "--parallel", "1");
    add_if_known(line, "--no-context-shift", NULL);
    add_if_known(line, "--fit", "off");
    add_if_known(line, "--cache-ram", "0");
    add_if_known(line, "--ctx-checkpoints", number(line, PT_LLAMA_CHECKPOINTS));
    // It gets tokens, so a template that it cannot parse must not keep it from starting.
    add_if_known(line, "--chat-template", "chatml");
}

static void add_config(command *line, const pt_config *config) {
    const pt_backend *backend = &config->backend;
    add(line, "--device", backend->device[0] ? backend->device : "none");
    add(line, "--n-gpu-layers", number(line, backend->device[0] ? backend->layers : 0));
    add(line, "--threads", number(line, config->decode.threads));
    add(line, "--threads-batch", number(line, config->prefill.threads));
    add(line, "--ctx-size", number(line, config->context + PT_LLAMA_SPARE_TOKENS));
    add(line, "--batch-size", number(line, pt_max(config->batch, 2))); // It warms up on two tokens.
    add(line, "--ubatch-size", number(line, config->batch));
    add(line, "--cache-type-k", pt_kv_type_name(config->kv_type));
    add(line, "--cache-type-v", pt_kv_type_name(pt_llama_value_type(config)));
    if (line->build->flash_attention_takes_value)
        add(line, "--flash-attn", backend->flash_attention ? "on" : "off");
    else if (backend->flash_attention)
        add(line, "--flash-attn", NULL);
}

bool pt_llama_start(pt_llama_session *session, const pt_progress *progress, pt_error *error) {
    const pt_engine_info *info = &session->engine.info;
    command line = {.build = &session->build};
    add(&line, session->build.path.text, NULL);
    add(&line, "--model", session->model.text);
    // The workers' devices must exist before --device names them.
    if (session->rpc_workers.text[0] && strstr(session->config.backend.device, "RPC"))
        add(&line, "--rpc", session->rpc_workers.text);
    add_config(&line, &session->config);
    add_privacy(&line);
    add_plainness(&line);

    // It would cut the context down to the trained one.
    char longer[2 * PT_MAX_NAME];
    size_t context = session->config.context + PT_LLAMA_SPARE_TOKENS;
    snprintf(longer, sizeof longer, "%s.context_length=int:%zu", info->architecture, context);
    if (context > info->trained_context)
        add(&line, "--override-kv", longer);

    double gigabytes = (double)info->weight_bytes / 1e9;
    return pt_llama_server_start(&session->server, line.words, session->folder.text,
                                 session->stall_seconds * (1 + gigabytes), progress, error);
}
