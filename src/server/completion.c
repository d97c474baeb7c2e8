#include "server/completion.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/random.h"
#include "server/logprobs.h"
#include "server/relay.h"

// Each event wakes the connection and the client, which take a core from decoding. So tokens that
// come faster than this share an event.
static const double EVENT_SECONDS = 0.04;

typedef struct completion {
    pt_openai_request asked;
    pt_served_model model;
    char id[32];
    json_int_t created;
    pt_relay *relay;
    pt_logprobs logprobs;
    bool out_of_memory;

    // The parts of one kind that are not yet in `message`.
    pt_part_kind kind;
    pt_buffer text;
    json_t *message; // What the client has not been sent: a delta, or the whole reply.
    size_t calls;
    double event_time; // Of the last one; 0 before the first.
} completion;

static bool is_chat(const completion *reply) {
    return reply->asked.endpoint == PT_OPENAI_CHAT;
}

static void put(completion *reply, json_t *object, const char *key, json_t *value) {
    reply->out_of_memory |= json_object_set_new(object, key, value) != 0;
}

// The newest call's "function" in the message. A call that is new comes with its part.
static json_t *newest_function(completion *reply, const pt_part *named) {
    json_t *calls = json_object_get(reply->message, "tool_calls");
    if (!calls)
        put(reply, reply->message, "tool_calls", json_array());
    if (!calls || named) {
        json_t *call = named ? json_pack("{ss ss s{ss% ss}}", "id", named->call_id, "type",
                                         "function", "function", "name", named->text.data,
                                         named->text.size, "arguments", "")
                             : json_pack("{s{}}", "function");
        if (reply->asked.stream)
            put(reply, call, "index", pt_json_count(reply->calls - 1, true));
        calls = json_object_get(reply->message, "tool_calls");
        reply->out_of_memory |= json_array_append_new(calls, call) != 0;
    }
    return json_object_get(json_array_get(calls, json_array_size(calls) - 1), "function");
}

static void move_text_to_message(completion *reply) {
    static const char *const keys[] = {[PT_PART_THINKING] = "reasoning_content",
                                       [PT_PART_ANSWER] = "content",
                                       [PT_PART_ARGUMENTS] = "arguments"};
    reply->out_of_memory |= reply->text.failed;
    if (reply->text.size == 0)
        return;
    const char *key = keys[reply->kind];
    json_t *holder =
        reply->kind == PT_PART_ARGUMENTS ? newest_function(reply, NULL) : reply->message;
    pt_span before = pt_json_span_at(holder, key);
    put(reply, holder, key,
        json_pack("s%+%", before.data, before.size, reply->text.data, reply->text.size));
    pt_buffer_cut(&reply->text, 0);
}

// It takes over `choice`, which may be NULL.
static json_t *document(const completion *reply, json_t *choice) {
    const char *object = !is_chat(reply)       ? "text_completion"
                         : reply->asked.stream ? "chat.completion.chunk"
                                               : "chat.completion";
    return json_pack("{ss ss sI so ss s[o*]}", "id", reply->id, "object", object, "created",
                     reply->created, "model", pt_json_text(reply->model.name), "system_fingerprint",
                     "palmtune-" PT_VERSION, "choices", choice);
}

// A document with all that the client has not been sent.
static json_t *take_choice(completion *reply, const char *finish, json_t *logprobs) {
    move_text_to_message(reply);
    json_t *choice =
        json_pack("{si so? ss?}", "index", 0, "logprobs", logprobs, "finish_reason", finish);
    pt_span text = pt_json_span_at(reply->message, "content");
    if (is_chat(reply))
        put(reply, choice, reply->asked.stream ? "delta" : "message", json_incref(reply->message));
    else
        put(reply, choice, "text", json_stringn(text.data, text.size));
    json_decref(reply->message);
    reply->message = json_object();
    return document(reply, choice);
}

static void send_document(completion *reply, json_t *value) {
    if (reply->out_of_memory)
        json_decref(value);
    pt_relay_send(reply->relay, reply->out_of_memory ? NULL : value);
}

// The stream opens with its first token, so that a failure until then gets its own status.
static void open_stream(completion *reply) {
    if (reply->event_time > 0 || !is_chat(reply))
        return;
    send_document(
        reply, document(reply, json_pack("{si s{ss ss} sn sn}", "index", 0, "delta", "role",
                                         "assistant", "content", "", "logprobs", "finish_reason")));
}

static void send_event(completion *reply) {
    if (!reply->asked.stream || (reply->text.size == 0 && json_object_size(reply->message) == 0))
        return;
    open_stream(reply);
    send_document(reply, take_choice(reply, NULL, pt_logprobs_take(&reply->logprobs)));
    reply->event_time = pt_now();
}

static void on_token(void *context, const pt_written *written) {
    completion *reply = context;
    if (reply->asked.request.decoding.logprobs)
        reply->out_of_memory |= !pt_logprobs_add(&reply->logprobs, written);
}

static void on_part(void *context, const pt_part *part) {
    completion *reply = context;
    // An event holds one kind of part, as clients expect.
    if (part->kind != reply->kind) {
        move_text_to_message(reply);
        send_event(reply);
        reply->kind = part->kind;
    }
    if (part->kind == PT_PART_CALL) {
        reply->calls++;
        newest_function(reply, part);
    } else {
        pt_buffer_add(&reply->text, part->text);
    }
    if (part->kind == PT_PART_CALL || pt_now() - reply->event_time >= EVENT_SECONDS)
        send_event(reply);
}

static json_t *usage_of(const pt_outcome *outcome) {
    json_int_t prompt = (json_int_t)outcome->prompt_tokens;
    json_int_t written = (json_int_t)outcome->report.generated_tokens;
    return json_pack("{sI sI sI s{sI}}", "prompt_tokens", prompt, "completion_tokens", written,
                     "total_tokens", prompt + written, "prompt_tokens_details", "cached_tokens",
                     (json_int_t)outcome->report.reused_tokens);
}

// With llama.cpp's names.
static json_t *timings_of(const pt_outcome *outcome) {
    const pt_generation_report *report = &outcome->report;
    size_t read = outcome->prompt_tokens - report->reused_tokens;
    return json_pack(
        "{sI sI sf so sI sf so sI sI sf}", "cache_n", (json_int_t)report->reused_tokens, "prompt_n",
        (json_int_t)read, "prompt_ms", report->prefill_seconds * 1e3, "prompt_per_second",
        pt_json_real((double)read / report->prefill_seconds), "predicted_n",
        (json_int_t)report->generated_tokens, "predicted_ms", report->decode_seconds * 1e3,
        "predicted_per_second",
        pt_json_real((double)report->decoded_tokens / report->decode_seconds), "draft_n",
        (json_int_t)report->drafted_tokens, "draft_n_accepted", (json_int_t)report->accepted_tokens,
        "first_token_ms", outcome->first_token_seconds * 1e3);
}

static void finish(completion *reply, const pt_outcome *outcome) {
    const char *reason = outcome->report.finish != PT_FINISH_END_OF_TEXT ? "length"
                         : reply->calls                                  ? "tool_calls"
                                                                         : "stop";
    bool streamed = reply->asked.stream;
    move_text_to_message(reply);
    if (streamed) {
        send_event(reply);
        open_stream(reply);
    } else if (!json_object_get(reply->message, "content")) {
        put(reply, reply->message, "content", reply->calls ? json_null() : json_string(""));
    }
    json_t *last = take_choice(reply, reason, pt_logprobs_take(&reply->logprobs));
    if (streamed && reply->asked.stream_usage) {
        send_document(reply, last);
        last = document(reply, NULL);
    }
    if (!streamed || reply->asked.stream_usage)
        put(reply, last, "usage", usage_of(outcome));
    put(reply, last, "timings", timings_of(outcome));
    send_document(reply, last);
    if (streamed)
        pt_relay_send_line(reply->relay, "[DONE]");
}

// Folders name their user, and the client knows the model only by its name.
static bool hide_path(const pt_served_model *model, pt_error *error) {
    const char *path = strstr(error->message, model->source.text);
    if (path) {
        pt_error told = *error;
        pt_error_set(&told, "%.*s%s%s", (int)(path - error->message), error->message, model->name,
                     path + strlen(model->source.text));
        memcpy(error->message, told.message, sizeof told.message);
    }
    return false;
}

// The reply is built from its parts and not from the outcome's message, so that a call's arguments
// are the model's own text, streamed or not.
static bool run(void *context, pt_runner *runner, pt_relay *relay, const pt_progress *progress,
                pt_error *error) {
    completion *reply = context;
    reply->relay = relay;
    pt_listener listener = {.on_token = on_token, .on_part = on_part, .context = reply};
    pt_outcome outcome;
    if (!pt_runner_answer(runner, &reply->asked.request, &listener, progress, &outcome, error))
        return hide_path(&reply->model, error);
    json_decref(outcome.message);
    // A reply that was cancelled must not look complete.
    if (!pt_progress_report(progress, "answering", 1, error))
        return false;
    finish(reply, &outcome);
    return true;
}

static void release(void *context) {
    completion *reply = context;
    pt_openai_request_free(&reply->asked);
    json_decref(pt_logprobs_take(&reply->logprobs));
    json_decref(reply->message);
    pt_buffer_free(&reply->text);
    free(reply);
}

static bool read_request(completion *reply, const pt_service *service, pt_openai_endpoint endpoint,
                         pt_exchange *exchange) {
    pt_error error;
    if (!pt_openai_request_read(&reply->asked, endpoint, pt_buffer_span(&exchange->body), &error)) {
        pt_failure failure = pt_failure_of(&error);
        failure.param = reply->asked.param;
        pt_exchange_fail(exchange, failure);
        return false;
    }
    pt_request *request = &reply->asked.request;
    if (!pt_served_model_find(&reply->model, &service->chosen, request->model, exchange))
        return false;
    request->model = reply->model.source.text;
    request->decoding.no_speculation |= service->no_speculation;
    return true;
}

void pt_answer_completion(const pt_service *service, pt_openai_endpoint endpoint,
                          pt_exchange *exchange) {
    pt_error error;
    completion *reply = pt_allocate(1, sizeof *reply, &error);
    if (!reply) {
        pt_exchange_fail(exchange, pt_failure_of(&error));
        return;
    }
    if (!read_request(reply, service, endpoint, exchange)) {
        release(reply);
        return;
    }
    reply->created = time(NULL);
    snprintf(reply->id, sizeof reply->id, "%s-%08" PRIx32 "%08" PRIx32,
             is_chat(reply) ? "chatcmpl" : "cmpl", (uint32_t)reply->created, pt_fresh_seed());
    reply->logprobs = pt_logprobs_start(&reply->asked);
    reply->message = reply->asked.stream ? json_object() : json_pack("{ss}", "role", "assistant");
    pt_relay_answer(exchange, service->worker,
                    (pt_relayed_work){run, release, reply, reply->asked.stream});
}
