#include "chat/builtin/turn.h"

#include <inttypes.h>

#include "chat/builtin/slow_reply.h"
#include "chat/builtin/tools.h"

typedef struct taking {
    pt_runner *runner;
    const pt_database *database;
    json_t *conversation;
    const pt_turn *turn;
    const pt_progress *progress;
    size_t kept;     // How many of the stored messages come before the unstored ones.
    json_t *pending; // The messages that are not stored yet.
} taking;

const json_t *pt_turn_last(const json_t *conversation) {
    const json_t *messages = json_object_get(conversation, "messages");
    for (size_t i = json_array_size(messages); i-- > 0;)
        if (pt_has_role(json_array_get(messages, i), "user"))
            return json_array_get(messages, i);
    return NULL;
}

static bool add_pending(taking *state, json_t *message, pt_error *error) {
    return json_array_append_new(state->pending, message) == 0 ||
           PT_FAIL(error, "out of memory for a message");
}

static bool store_pending(taking *state, pt_error *error) {
    if (!pt_conversation_add(state->database, state->conversation, state->kept, state->pending,
                             error))
        return false;
    state->kept += json_array_size(state->pending);
    for (size_t i = 0; state->turn->on_message && i < json_array_size(state->pending); i++)
        state->turn->on_message(state->turn->context, json_array_get(state->pending, i));
    json_array_clear(state->pending);
    return true;
}

// Keeps the messages before the user's with that id, or all for the id 0.
static bool keep_until(taking *state, int64_t id, pt_error *error) {
    const json_t *messages = json_object_get(state->conversation, "messages");
    while (state->kept < json_array_size(messages) &&
           pt_id_of(json_array_get(messages, state->kept)) != id)
        state->kept++;
    return !id || pt_has_role(json_array_get(messages, state->kept), "user") ||
           PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "this chat has no message %" PRId64 " of yours",
                     id);
}

static bool begin(taking *state, pt_error *error) {
    const pt_turn *turn = state->turn;
    if (!keep_until(state, turn->replaces, error))
        return false;
    const json_t *replaced =
        json_array_get(json_object_get(state->conversation, "messages"), state->kept);
    pt_span text = turn->text.size ? turn->text : pt_json_span_at(replaced, "content");
    if (!text.size)
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the message is empty");
    json_t *message = pt_message_create("user", text, error);
    return message && add_pending(state, message, error) &&
           (replaced || store_pending(state, error));
}

// What another program has added since the message stays stored, but is no part of this turn.
static bool resume(taking *state, pt_error *error) {
    if (!keep_until(state, state->turn->answers, error))
        return false;
    json_t *messages = json_object_get(state->conversation, "messages");
    for (state->kept++; json_array_size(messages) > state->kept;)
        json_array_remove(messages, state->kept);
    return true;
}

static size_t count_dropped_turns(const json_t *messages, size_t dropped_messages) {
    size_t first = pt_has_role(json_array_get(messages, 0), "system");
    size_t turns = 0;
    for (size_t i = first; i < first + dropped_messages; i++)
        turns += pt_has_role(json_array_get(messages, i), "user");
    return turns;
}

static json_t *describe(const pt_request *request, const pt_outcome *outcome) {
    static const char *const finishes[] = {[PT_FINISH_END_OF_TEXT] = "end",
                                           [PT_FINISH_MAX_TOKENS] = "max_tokens",
                                           [PT_FINISH_CONTEXT_FULL] = "context_full",
                                           [PT_FINISH_STOPPED] = "stopped"};
    const pt_generation_report *report = &outcome->report;
    return json_pack(
        "{s:s, s:s, s:I, s:o, s:o, s:I, s:I, s:I, s:I, s:I}", "model", request->model, "finish",
        finishes[report->finish], "tokens", (json_int_t)report->generated_tokens,
        "tokens_per_second",
        report->decoded_tokens
            ? pt_json_real((double)report->decoded_tokens / report->decode_seconds)
            : json_null(),
        "first_token_seconds", pt_json_real(outcome->first_token_seconds), "prompt_tokens",
        (json_int_t)outcome->prompt_tokens, "cached_tokens", (json_int_t)report->reused_tokens,
        "context", (json_int_t)outcome->context, "dropped_turns",
        (json_int_t)count_dropped_turns(request->chat.messages, outcome->dropped_messages), "seed",
        (json_int_t)request->decoding.sampling.seed);
}

// Calls are stored together with their results, since templates refuse one that has none. So a
// call that was cut short is left out.
static bool add_reply(taking *state, const pt_request *request, const pt_outcome *outcome,
                      pt_error *error) {
    json_t *reply = outcome->message;
    json_t *calls = json_object_get(reply, "tool_calls");
    size_t last = json_array_size(calls) - 1;
    if (!json_is_object(
            json_object_get(json_object_get(json_array_get(calls, last), "function"), "arguments")))
        json_array_remove(calls, last);
    size_t call_count = json_array_size(calls);
    if (!call_count)
        json_object_del(reply, "tool_calls");
    json_object_set_new(reply, "reply", describe(request, outcome));
    json_object_set_new(json_object_get(reply, "reply"), "slow",
                        pt_slow_reply_explain(pt_runner_model(state->runner), outcome));
    bool added = add_pending(state, reply, error);
    for (size_t i = 0; added && i < call_count; i++)
        added = add_pending(state, pt_builtin_tool_answer(json_array_get(calls, i)), error);
    return added;
}

static bool ask(taking *state, size_t round, pt_outcome *outcome, pt_error *error) {
    pt_request request;
    bool answered = pt_conversation_request(&request, state->conversation, state->kept,
                                            json_array_get(state->pending, 0), error);
    request.chat.tool_choice = round < PT_MAX_TOOL_ROUNDS ? PT_TOOLS_AUTO : PT_TOOLS_NONE;
    request.decoding.no_speculation = state->turn->no_speculation;
    pt_listener listener = {.on_part = state->turn->on_part, .context = state->turn->context};
    answered =
        answered &&
        pt_runner_answer(state->runner, &request, &listener, state->progress, outcome, error) &&
        add_reply(state, &request, outcome, error);
    pt_conversation_request_release(&request);
    return answered;
}

// Its failure would only hide the first one.
static void note_failure(taking *state, const pt_error *failure) {
    json_t *message = json_copy(
        json_array_get(json_object_get(state->conversation, "messages"), state->kept - 1));
    json_object_set_new(message, "error", pt_json_text(failure->message));
    json_t *marked = json_pack("[o]", message);
    if (marked)
        pt_conversation_add(state->database, state->conversation, state->kept - 1, marked,
                            &(pt_error){0});
    json_decref(marked);
}

static bool answer(taking *state, pt_error *error) {
    for (size_t round = 0;; round++) {
        pt_outcome outcome;
        if (!ask(state, round, &outcome, error)) {
            if (round == 0 && !state->turn->replaces && !error->cancelled)
                note_failure(state, error);
            return false;
        }
        bool called = json_object_get(outcome.message, "tool_calls") != NULL;
        bool stopped_empty = outcome.report.finish == PT_FINISH_STOPPED && !called &&
                             !pt_json_span_at(outcome.message, "content").size;
        if (round == 0 && state->turn->replaces && stopped_empty)
            return true;
        if (!store_pending(state, error))
            return false;
        if (!called || outcome.report.finish != PT_FINISH_END_OF_TEXT ||
            round == PT_MAX_TOOL_ROUNDS)
            return true;
    }
}

bool pt_turn_take(pt_runner *runner, const pt_database *database, json_t *conversation,
                  const pt_turn *turn, const pt_progress *progress, pt_error *error) {
    taking state = {runner, database, conversation, turn, progress, .pending = json_array()};
    // A replacement must not take with it what another process has added since the user looked.
    bool taken = (turn->replaces || pt_conversation_refresh(database, conversation, error)) &&
                 (turn->answers ? resume(&state, error) : begin(&state, error)) &&
                 answer(&state, error);
    json_decref(state.pending);
    return taken;
}

const json_t *pt_turn_post(const pt_database *database, json_t *conversation, pt_span text,
                           pt_error *error) {
    taking state = {.database = database,
                    .conversation = conversation,
                    .turn = &(pt_turn){.text = text},
                    .pending = json_array()};
    bool stored = begin(&state, error);
    json_decref(state.pending);
    return stored ? pt_turn_last(conversation) : NULL;
}
