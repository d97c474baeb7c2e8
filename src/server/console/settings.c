// The server's own settings, and backups.
#include "chat/backup.h"
#include "server/console/call.h"
#include "tune/fit_setup.h"

static json_t *show(pt_call *call) {
    pt_folders folders;
    size_t share;
    if (!pt_folders_find(&folders, call->error) ||
        !pt_fit_load_share(folders.data.text, &share, call->error))
        return NULL;
    json_t *settings = pt_network_describe(call->console->network);
    json_object_update_new(
        settings, json_pack("{ss sI}", "version", PT_VERSION, "share_percent", (json_int_t)share));
    return settings;
}

static json_t *change(pt_call *call) {
    pt_console *console = call->console;
    size_t share = 0;
    bool is_on = false;
    pt_folders folders;
    bool changed = pt_call_count(call, "share_percent", 1, 100, &share) &&
                   pt_call_flag(call, "local_network", &is_on) &&
                   pt_folders_find(&folders, call->error) &&
                   (!pt_json_member(call->body.value, "local_network") ||
                    pt_network_switch(console->network, is_on, call->error)) &&
                   (!share || pt_fit_store_share(folders.data.text, share, call->error));
    if (changed && share)
        pt_worker_unload_soon(console->tasks.worker);
    return changed ? show(call) : NULL;
}

static json_t *back_up(pt_call *call) {
    pt_buffer file = {0};
    if (pt_backup_make(&call->database, &file, call->error))
        pt_exchange_answer(call->exchange, 200, "application/vnd.sqlite3", pt_buffer_span(&file));
    pt_buffer_free(&file);
    return NULL;
}

static json_t *restore(pt_call *call) {
    pt_restored added;
    if (!pt_backup_restore(&call->database, pt_buffer_span(&call->exchange->body), &added,
                           call->error))
        return NULL;
    pt_worker_unload_soon(call->console->tasks.worker);
    return json_pack("{sI sI}", "chats", (json_int_t)added.chats, "results",
                     (json_int_t)added.results);
}

const pt_console_route pt_settings_routes[] = {
    {"GET", "/api/settings", .handle = show},
    {"PATCH", "/api/settings", .handle = change, .members = "local_network, share_percent"},
    {"GET", "/api/backup", .handle = back_up, .uses_database = true},
    {"POST", "/api/restore", .handle = restore, .max_bytes = PT_MAX_BACKUP_BYTES,
     .uses_database = true},
    {0},
};
