// The chat's tasks: loading its model, and taking a turn.
#include <stdlib.h>

#include "chat/builtin/turn.h"
#include "chat/builtin/usage.h"
#include "server/console/call.h"

typedef struct chatting {
    pt_console *console;
    json_t *chat; // These two are released as soon as the task has run.
    json_t *text;
    size_t replaces;
    int64_t answers;
    pt_task *task;
} chatting;

static void let_go(chatting *work) {
    json_decref(work->chat);
    json_decref(work->text);
    work->chat = work->text = NULL;
}

static void release(void *work) {
    let_go(work);
    free(work);
}

// The runner reads ahead once nothing else waits.
static json_t *settle(const chatting *work, pt_runner *runner, pt_error *error) {
    return pt_conversation_expect(runner, work->chat, error)
               ? pt_conversation_usage(runner, work->chat, error)
               : NULL;
}

static json_t *run_load(void *context, pt_task *task, pt_runner *runner,
                        const pt_progress *progress, pt_error *error) {
    (void)task;
    chatting *work = context;
    pt_database database = {0};
    bool loaded = pt_database_open_usual(&database, error) &&
                  pt_conversation_refresh(&database, work->chat, error);
    pt_database_close(&database);
    const char *model = pt_json_text_at(work->chat, "model");
    loaded = loaded && pt_runner_load(runner, model, progress, error);
    if (loaded)
        pt_log_add(&work->console->log, "%s is ready: %s", model,
                   pt_config_describe(&pt_runner_setup(runner)->config).text);
    else if (!error->cancelled)
        pt_log_add(&work->console->log, "cannot load the model: %s", error->message);
    json_t *usage = loaded ? settle(work, runner, error) : NULL;
    let_go(work);
    return usage;
}

static void emit_part(void *context, const pt_part *part) {
    static const char *const kinds[] = {[PT_PART_THINKING] = "thinking",
                                        [PT_PART_ANSWER] = "answer",
                                        [PT_PART_CALL] = "call",
                                        [PT_PART_ARGUMENTS] = "arguments"};
    const chatting *work = context;
    bool is_call = part->kind == PT_PART_CALL || part->kind == PT_PART_ARGUMENTS;
    pt_task_emit(work->task, json_pack("{ss ss% so*}", "part", kinds[part->kind], "text",
                                       part->text.data, part->text.size, "call",
                                       is_call ? json_integer((json_int_t)part->call) : NULL));
}

static void emit_message(void *context, const json_t *message) {
    const chatting *work = context;
    pt_task_emit(work->task, json_pack("{sO}", "message", message));
    pt_task_show(work->task, "text", json_null());
    const json_t *reply = json_object_get(message, "reply");
    if (reply)
        pt_log_add(&work->console->log,
                   "read %.0f tokens, of which %.0f were cached, and wrote %.0f at %.1f a second",
                   pt_json_number_at(reply, "prompt_tokens"),
                   pt_json_number_at(reply, "cached_tokens"), pt_json_number_at(reply, "tokens"),
                   pt_json_number_at(reply, "tokens_per_second"));
}

// A new message is stored before it waits, which behind a sweep can be for many minutes.
static bool post_message(void *context, json_t *shown, json_t **event, pt_error *error) {
    chatting *work = context;
    if (work->replaces)
        return true;
    pt_database database = {0};
    const json_t *message =
        pt_database_open_usual(&database, error)
            ? pt_turn_post(&database, work->chat, pt_json_span(work->text), error)
            : NULL;
    pt_database_close(&database);
    if (!message)
        return false;
    work->answers = pt_id_of(message);
    json_object_update_new(shown,
                           json_pack("{sI sn}", "chat", (json_int_t)pt_id_of(work->chat), "text"));
    *event = json_pack("{sO}", "message", message);
    return true;
}

static json_t *run_reply(void *context, pt_task *task, pt_runner *runner,
                         const pt_progress *progress, pt_error *error) {
    chatting *work = context;
    work->task = task;
    const pt_turn turn = {.text = pt_json_span(work->text),
                          .replaces = (int64_t)work->replaces,
                          .answers = work->answers,
                          .no_speculation = work->console->no_speculation,
                          .on_part = emit_part,
                          .on_message = emit_message,
                          .context = work};
    pt_database database = {0};
    bool taken = pt_database_open_usual(&database, error) &&
                 pt_turn_take(runner, &database, work->chat, &turn, progress, error);
    pt_database_close(&database);
    json_t *usage = taken ? settle(work, runner, error) : NULL;
    let_go(work);
    return usage;
}

static json_t *find_chat(const pt_call *call) {
    pt_field draft = pt_field_member(&call->body, "draft");
    pt_field number = pt_field_member(&call->body, "chat");
    size_t id;
    if (!draft.value)
        return pt_field_count(&number, 1, INT32_MAX, &id)
                   ? pt_conversation_get(&call->database, (int64_t)id, call->error)
                   : NULL;
    if (!pt_field_expect(&draft, JSON_OBJECT) ||
        (number.value && !pt_field_refuse(&number, "does not go with a draft")))
        return NULL;
    json_t *chat = pt_conversation_draft(NULL, call->error);
    json_t *changes = json_pack("{ss}", "model", "");
    bool made = chat && json_object_update_new(changes, json_deep_copy(draft.value)) == 0 &&
                pt_call_change_chat(call, chat, changes);
    json_decref(changes);
    if (!made)
        json_decref(chat);
    return made ? chat : NULL;
}

static json_t *start(const pt_call *call, const pt_task_kind *kind, chatting wanted) {
    wanted.console = call->console;
    wanted.chat = find_chat(call);
    chatting *work = wanted.chat && pt_conversation_check_model(wanted.chat, call->error)
                         ? malloc(sizeof *work)
                         : NULL;
    if (!work) {
        let_go(&wanted);
        return NULL;
    }
    *work = wanted;
    json_t *request = json_deep_copy(call->body.value);
    json_object_del(request, "text");
    int64_t id = pt_id_of(work->chat);
    json_t *shown = json_pack("{so so* so*}", "request", request, "text",
                              json_deep_copy(work->text), "chat", id ? json_integer(id) : NULL);
    return pt_tasks_start(&call->console->tasks, kind, shown, work, call->error);
}

static json_t *start_load(pt_call *call) {
    static const pt_task_kind kind = {"load", PT_TASK_ON_WORKER, run_load, .release = release};
    return start(call, &kind, (chatting){0});
}

static json_t *start_reply(pt_call *call) {
    static const pt_task_kind kind = {"reply", PT_TASK_ON_WORKER, run_reply,
                                      release, post_message,      .is_alone_in_chat = true};
    pt_field field = pt_field_member(&call->body, "text");
    chatting wanted = {0};
    const char *text;
    if (!pt_call_count(call, "replaces", 1, INT32_MAX, &wanted.replaces) ||
        ((field.value || !wanted.replaces) && !pt_field_name(&field, &text)))
        return NULL;
    wanted.text = json_deep_copy(field.value);
    return start(call, &kind, wanted);
}

const pt_console_route pt_reply_routes[] = {
    {"POST", "/api/loads", .handle = start_load, .members = "chat, draft", .uses_database = true},
    {"POST", "/api/replies", .handle = start_reply, .members = "chat, draft, text, replaces",
     .uses_database = true},
    {0},
};
