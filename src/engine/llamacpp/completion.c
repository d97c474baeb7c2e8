#include "engine/llamacpp/completion.h"

#include <math.h>

#include "base/numbers.h"

// A batch of this many tokens may take one more stall's time.
enum { TOKENS_PER_STALL = 64 };

// Some versions parse each reply as a chat message, and fail on bytes that are not UTF-8. This
// parser reads nothing.
#define EMPTY_PARSER "{\"parsers\":[{\"type\":\"epsilon\"}],\"rules\":{},\"root\":0}"

static json_t *tokens_json(pt_tokens tokens) {
    json_t *list = json_array();
    for (size_t i = 0; i < tokens.count; i++)
        if (json_array_append_new(list, json_integer(tokens.items[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static json_t *biases_json(const pt_sampling *sampling) {
    json_t *list = json_array();
    for (size_t i = 0; i < sampling->bias_count; i++) {
        pt_token_bias item = sampling->biases[i];
        json_t *bias = item.bias == -INFINITY ? json_false() : json_real(fminf(item.bias, 1e30F));
        if (json_array_append_new(list, json_pack("[io]", item.token, bias)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

// Every setting is given, since the server takes its defaults from the model's metadata.
static json_t *sampling_json(const pt_llama_session *session, const pt_sampling *sampling) {
    size_t top_k = sampling->temperature == 0 ? 1 : sampling->top_k;
    return json_pack("{s[sssss] sf sI sf sf sI sf sf sf sI so si sf}", "samplers", "penalties",
                     "top_k", "top_p", "min_p", "temperature", "temperature", sampling->temperature,
                     "top_k", (json_int_t)pt_min(top_k, session->engine.info.vocabulary), "top_p",
                     sampling->top_p, "min_p", sampling->min_p, "repeat_last_n",
                     (json_int_t)pt_min(sampling->penalty_window, session->config.context),
                     "repeat_penalty", sampling->repeat_penalty, "frequency_penalty",
                     sampling->frequency_penalty, "presence_penalty", sampling->presence_penalty,
                     "seed", (json_int_t)(sampling->seed % UINT32_MAX), // That one means "random".
                     "logit_bias", biases_json(sampling), "mirostat", 0, "dynatemp_range", 0.0);
}

// Some versions abort when a recurrent model is given just the tokens that it holds.
static bool may_reuse(const pt_llama_session *session, pt_tokens prompt) {
    return session->text.count > 0 &&
           !(session->shape.is_recurrent && prompt.count == session->slot_size);
}

static json_t *body_of(const pt_llama_session *session, const pt_completion *completion) {
    json_t *body = json_pack(
        "{so sI sb sb sb sb ss* s[sssss]}", "prompt", tokens_json(completion->prompt), "n_predict",
        (json_int_t)completion->count, "cache_prompt", may_reuse(session, completion->prompt),
        "stream", true, "return_progress", true, "timings_per_token", true, "chat_parser",
        session->takes_parser ? EMPTY_PARSER : NULL, "response_fields", "stop", "stop_type",
        "tokens", "tokens_predicted", "timings");
    bool built = json_object_update_new(body, sampling_json(session, &completion->sampling)) == 0;
    if (completion->options)
        built = json_object_update_new(body, completion->options) == 0 && built;
    if (built)
        return body;
    json_decref(body);
    return NULL;
}

typedef struct running {
    pt_llama_session *session;
    const pt_completion *completion;
    const pt_progress *progress;
    size_t read; // Of the prompt.
    bool writing;
} running;

static void pin(pt_llama_session *session, const pt_team *team) {
    if (!pt_llama_server_pin(&session->server, &team->cpus))
        session->engine.info.cores_refused = true;
}

static bool on_event(void *context, json_t *event, pt_error *error) {
    running *run = context;
    const pt_completion *completion = run->completion;
    const json_t *reading = pt_json_member(event, "prompt_progress");
    if (reading) {
        pt_json_index(json_object_get(reading, "processed"), completion->prompt.count + 1,
                      &run->read);
        return true;
    }
    if (!run->writing && completion->count > 1)
        pin(run->session, &run->session->config.decode);
    size_t written = 0;
    pt_json_index(json_object_get(event, "tokens_predicted"), SIZE_MAX, &written);
    run->session->slot_size = completion->prompt.count + pt_max(written, 1) - 1;
    run->writing = true;
    run->read = completion->prompt.count;
    return !completion->on_event || completion->on_event(completion->context, event, error);
}

static bool report(void *context, const char *task, double fraction) {
    (void)task, (void)fraction;
    const running *run = context;
    return pt_progress_report(run->progress, "reading the prompt",
                              (double)run->read / (double)run->completion->prompt.count,
                              &(pt_error){0});
}

bool pt_completion_run(pt_llama_session *session, const pt_completion *completion,
                       const pt_progress *progress, pt_error *error) {
    pt_tokens prompt = completion->prompt;
    running run = {session, completion, progress, .read = 0};
    double batch = (double)pt_min(prompt.count, session->config.batch);
    pt_llama_request request = {"/completion", body_of(session, completion),
                                session->stall_seconds * (1 + batch / TOKENS_PER_STALL), on_event,
                                &run};
    memmove(session->text.items, prompt.items, prompt.count * sizeof *prompt.items);
    session->slot_size = prompt.count;
    pin(session, &session->config.prefill);
    bool done =
        pt_llama_server_send(&session->server, &request, &(pt_progress){report, &run}, error);
    session->text.count = session->server.child ? run.read : 0;
    return done;
}

bool pt_completion_greet(pt_llama_session *session, const pt_progress *progress, pt_error *error) {
    pt_token token = pt_llama_plain_token(session, 0);
    const pt_completion greeting = {.prompt = {&token, 1}, .count = 1, .sampling = PT_GREEDY};
    session->takes_parser = true;
    bool greeted = pt_completion_run(session, &greeting, progress, error);
    session->text.count = 0;
    session->takes_parser = greeted;
    return greeted || error->cause == PT_CAUSE_REQUEST;
}

static bool keep_likeliest(void *kept, json_t *event, pt_error *error) {
    json_t *chosen = json_array_get(json_object_get(event, "completion_probabilities"), 0);
    return !chosen || pt_llama_keep_last(kept, json_object_get(chosen, "top_logprobs"), error);
}

json_t *pt_completion_peek(pt_llama_session *session, pt_tokens text, size_t count,
                           const pt_progress *progress, pt_error *error) {
    json_t *likeliest = NULL;
    pt_completion completion = {text,           1,
                                PT_GREEDY,      json_pack("{sI}", "n_probs", (json_int_t)count),
                                keep_likeliest, (void *)&likeliest};
    // The list comes only with a token that splits no character.
    pt_token_bias forced = {pt_llama_plain_token(session, 0), PT_FORCING_BIAS};
    completion.sampling.biases = &forced;
    completion.sampling.bias_count = 1;
    if (pt_completion_run(session, &completion, progress, error) &&
        (json_array_size(likeliest) || PT_FAIL(error, "llama-server gave no probabilities")))
        return likeliest;
    json_decref(likeliest);
    return NULL;
}

bool pt_llama_read_token(const pt_llama_session *session, const json_t *id, pt_token *token,
                         pt_error *error) {
    size_t index;
    if (!pt_json_index(id, session->engine.info.vocabulary, &index))
        return PT_FAIL(error, "llama-server gave a token outside the vocabulary of %zu",
                       session->engine.info.vocabulary);
    *token = (pt_token)index;
    return true;
}

bool pt_llama_read_option(const pt_llama_session *session, const json_t *entry, pt_option *option,
                          pt_error *error) {
    if (!pt_llama_read_token(session, json_object_get(entry, "id"), &option->token, error))
        return false;
    const json_t *logprob = json_object_get(entry, "logprob");
    option->piece = pt_tokenizer_label(session->tokenizer, option->token);
    // A probability that rounds to 0 comes as the lowest float; this is the least above it.
    option->logprob = (float)fmax(json_number_value(logprob), log(0x1p-149));
    return json_is_number(logprob) || PT_FAIL(error, "llama-server's logits are not numbers");
}

static bool is_plain(const pt_tokenizer *tokenizer, pt_token token) {
    pt_span piece = pt_tokenizer_piece(tokenizer, token);
    for (size_t i = 0; i < piece.size; i++)
        if ((uint8_t)piece.data[i] > '~' || piece.data[i] == '<' || piece.data[i] == '[')
            return false;
    return piece.size > 0 && !pt_tokenizer_is_end(tokenizer, token);
}

pt_token pt_llama_plain_token(const pt_llama_session *session, pt_token start) {
    size_t count = session->engine.info.vocabulary;
    for (size_t i = 0; i < count; i++) {
        pt_token token = (pt_token)(((size_t)start + i) % count);
        if (is_plain(session->tokenizer, token))
            return token;
    }
    return start;
}
