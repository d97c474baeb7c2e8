// The stored chats.
#include "chat/builtin/conversation.h"
#include "chat/builtin/reply_settings.h"
#include "server/console/call.h"
#include "store/conversation_export.h"

// A client never names a path or a stand-in.
bool pt_call_change_chat(const pt_call *call, json_t *chat, json_t *changes) {
    const char *name = pt_json_text_at(changes, "model");
    pt_library_entry model;
    if (name && (!pt_conversation_find_model(&model, name, call->error) ||
                 json_object_set_new(changes, "model", pt_json_text(model.name)) != 0))
        return false;
    return pt_conversation_change(&call->database, chat, changes, NULL, call->error);
}

static json_t *with_defaults(json_t *chat) {
    json_t *defaults = chat ? pt_reply_defaults() : NULL;
    if (!defaults)
        return chat;
    json_t *plain = json_pack("{sO}", "model", json_object_get(chat, "model"));
    json_object_set_new(defaults, "tools", json_boolean(plain && pt_conversation_has_tools(plain)));
    json_decref(plain);
    json_object_set_new(chat, "defaults", defaults);
    return chat;
}

static json_t *list(pt_call *call) {
    const char *text = pt_exchange_query(call->exchange, "search");
    json_t *chats = text && *text ? pt_conversations_search(&call->database, text, call->error)
                                  : pt_conversations_list(&call->database, call->error);
    return chats ? json_pack("{so}", "chats", chats) : NULL;
}

static json_t *draft(pt_call *call) {
    json_t *latest = pt_conversation_latest(&call->database, call->error);
    if (!latest && call->error->cause != PT_CAUSE_NOT_FOUND)
        return NULL;
    json_t *chat = pt_conversation_draft(latest, call->error);
    json_decref(latest);
    pt_library_entry model;
    bool found = pt_conversation_find_model(&model, "", &(pt_error){0});
    json_object_update_new(chat, json_pack("{si ss}", "id", 0, "model", found ? model.name : ""));
    return with_defaults(chat);
}

static json_t *show(pt_call *call) {
    return with_defaults(pt_conversation_get(&call->database, call->id, call->error));
}

static json_t *change(pt_call *call) {
    json_t *chat = pt_conversation_get(&call->database, call->id, call->error);
    if (!chat || !pt_call_change_chat(call, chat, call->body.value)) {
        json_decref(chat);
        return NULL;
    }
    json_object_del(chat, "messages");
    return with_defaults(chat);
}

// Its tasks and the loaded model hold its text too.
static json_t *delete_chat(pt_call *call) {
    pt_tasks *tasks = &call->console->tasks;
    pt_tasks_end_chat(tasks, call->id);
    bool deleted = pt_conversation_delete(&call->database, call->id, NULL, call->error);
    pt_worker_unload_soon(tasks->worker);
    return pt_call_done(deleted);
}

static json_t *show_markdown(pt_call *call) {
    json_t *chat = pt_conversation_get(&call->database, call->id, call->error);
    pt_buffer text = {0};
    if (chat && pt_conversation_markdown(chat, &text, call->error))
        pt_exchange_answer(call->exchange, 200, "text/markdown; charset=utf-8",
                           pt_buffer_span(&text));
    pt_buffer_free(&text);
    json_decref(chat);
    return NULL;
}

const pt_console_route pt_chat_routes[] = {
    {"GET", "/api/chats", .handle = list, .uses_database = true},
    {"GET", "/api/chats/new", .handle = draft, .uses_database = true},
    {"GET", "/api/chats/*/markdown", .handle = show_markdown, .has_id = true,
     .uses_database = true},
    {"GET", "/api/chats/*", .handle = show, .has_id = true, .uses_database = true},
    {"PATCH", "/api/chats/*", .handle = change, .members = "title, model, system, settings",
     .has_id = true, .uses_database = true},
    {"DELETE", "/api/chats/*", .handle = delete_chat, .has_id = true, .uses_database = true},
    {0},
};
