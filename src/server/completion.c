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
    bool out_of_memory;
    json_t *choices;  // Those that are finished and not yet sent.
    pt_outcome total; // Over the choices; a prompt counts once.

    // The rest is of the choice that is being written.
    size_t index;
    pt_logprobs logprobs;
    pt_part_kind kind; // Of the parts that are in `text`, and not yet in `message`.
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

// It takes over `choices`.
static json_t *document(const completion *reply, json_t *choices) {
    const char *object = !is_chat(reply)       ? "text_completion"
                         : reply->asked.stream ? "chat.completion.chunk"
                                               : "chat.completion";
    return json_pack("{ss ss sI so ss so}", "id", reply->id, "object", object, "created",
                     reply->created, "model", pt_json_text(reply->model.name), "system_fingerprint",
                     "palmtune-" PT_VERSION, "choices", choices);
}

// All of the choice that the client has not been sent.
static json_t *take_choice(completion *reply, const char *finish) {
    move_text_to_message(reply);
    json_t *choice = json_pack("{sI so? ss?}", "index", (json_int_t)reply->index, "logprobs",
                               pt_logprobs_take(&reply->logprobs), "finish_reason", finish);
    pt_span text = pt_json_span_at(reply->message, "content");
    if (is_chat(reply))
        put(reply, choice, reply->asked.stream ? "delta" : "message", json_incref(reply->message));
    else
        put(reply, choice, "text", json_stringn(text.data, text.size));
    json_decref(reply->message);
    reply->message = json_object();
    return choice;
}

static void send_document(completion *reply, json_t *value) {
    if (reply->out_of_memory)
        json_decref(value);
    pt_relay_send(reply->relay, reply->out_of_memory ? NULL : value);
}

static void send_choice(completion *reply, json_t *choice) {
    send_document(reply, document(reply, json_pack("[o]", choice)));
}

// The stream opens with its first token, so that a failure until then gets its own status.
static void open_stream(completion *reply) {
    if (reply->event_time > 0 || !is_chat(reply))
        return;
    send_document(reply,
                  document(reply, json_pack("[{sI s{ss ss} sn sn}]", "index",
                                            (json_int_t)reply->index, "delta", "role", "assistant",
                                            "content", "", "logprobs", "finish_reason")));
}

static void send_event(completion *reply) {
    if (!reply->asked.stream || (reply->text.size == 0 && json_object_size(reply->message) == 0))
        return;
    open_stream(reply);
    send_choice(reply, take_choice(reply, NULL));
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

static void add_to_total(completion *reply, const pt_outcome *outcome) {
    pt_outcome *total = &reply->total;
    const pt_generation_report *report = &outcome->report;
    if (reply->index == 0)
        total->first_token_seconds = outcome->first_token_seconds;
    if (reply->index % reply->asked.choices_each == 0) {
        total->prompt_tokens += outcome->prompt_tokens;
        total->report.reused_tokens += report->reused_tokens;
        total->report.prefill_seconds += report->prefill_seconds;
    }
    total->report.generated_tokens += report->generated_tokens;
    total->report.decoded_tokens += report->decoded_tokens;
    total->report.drafted_tokens += report->drafted_tokens;
    total->report.accepted_tokens += report->accepted_tokens;
    total->report.decode_seconds += report->decode_seconds;
}

static void finish_choice(completion *reply, const pt_outcome *outcome, bool is_last) {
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
    add_to_total(reply, outcome);
    // The last document has the timings, so a choice that belongs in it has to wait.
    if (streamed && (!is_last || reply->asked.stream_usage))
        send_choice(reply, take_choice(reply, reason));
    else
        reply->out_of_memory |=
            json_array_append_new(reply->choices, take_choice(reply, reason)) != 0;
}

static void finish(completion *reply) {
    json_t *last = document(reply, json_incref(reply->choices));
    if (!reply->asked.stream || reply->asked.stream_usage)
        put(reply, last, "usage", usage_of(&reply->total));
    put(reply, last, "timings", timings_of(&reply->total));
    send_document(reply, last);
    if (reply->asked.stream)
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
static bool write_choice(completion *reply, pt_runner *runner, const pt_progress *progress,
                         pt_outcome *outcome, pt_error *error) {
    pt_request request = pt_openai_request_choice(&reply->asked, reply->index);
    reply->logprobs = pt_logprobs_start(reply->asked.endpoint, request.text);
    reply->calls = 0;
    reply->event_time = 0;
    if (!reply->asked.stream)
        put(reply, reply->message, "role", json_string("assistant"));
    pt_listener listener = {.on_token = on_token, .on_part = on_part, .context = reply};
    if (!pt_runner_answer(runner, &request, &listener, progress, outcome, error))
        return hide_path(&reply->model, error);
    json_decref(outcome->message);
    // A reply that was cancelled must not look complete.
    return pt_progress_report(progress, "answering", 1, error);
}

static bool run(void *context, pt_runner *runner, pt_relay *relay, const pt_progress *progress,
                pt_error *error) {
    completion *reply = context;
    reply->relay = relay;
    size_t count = reply->asked.prompt_count * reply->asked.choices_each;
    for (; reply->index < count; reply->index++) {
        pt_outcome outcome;
        if (!write_choice(reply, runner, progress, &outcome, error))
            return false;
        finish_choice(reply, &outcome, reply->index + 1 == count);
    }
    finish(reply);
    return true;
}

static void release(void *context) {
    completion *reply = context;
    pt_openai_request_free(&reply->asked);
    json_decref(pt_logprobs_take(&reply->logprobs));
    json_decref(reply->message);
    json_decref(reply->choices);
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
    reply->message = json_object();
    reply->choices = json_array();
    pt_relay_answer(exchange, service->worker,
                    (pt_relayed_work){run, release, reply, reply->asked.stream});
}
