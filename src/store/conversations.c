#include "store/conversations.h"

#include <inttypes.h>

#include "store/rows.h"
#include "text/finder.h"

#define NOW "strftime('%Y-%m-%dT%H:%M:%SZ')"
#define ITS_MESSAGES "FROM messages m WHERE m.conversation = c.id"

// Until it is renamed, the start of its first message, on one line.
#define TITLE                                                                                      \
    "coalesce(nullif(title, ''), (SELECT rtrim(substr(ltrim(replace(replace(content, char(10), "   \
    "' '), char(9), ' ')), 1, 60)) " ITS_MESSAGES " ORDER BY m.id LIMIT 1), '')"
#define SUMMARY "id, " TITLE " AS title, model, created, updated"
#define COUNT "(SELECT count(*) " ITS_MESSAGES ") AS message_count"
// A restored chat has new ids, so they only order those of one second.
#define NEWEST_FIRST " ORDER BY updated DESC, (SELECT max(m.id) " ITS_MESSAGES ") DESC"

static bool not_found(int64_t id, pt_error *error) {
    return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "there is no chat %" PRId64, id);
}

static bool check_memory(bool enough, pt_error *error) {
    return enough || PT_FAIL(error, "out of memory for a chat");
}

// Runs a statement that gives at most one row, whose members `object` takes.
static bool take_row(const pt_database *database, const char *sql, const json_t *values,
                     json_t *object, pt_error *error) {
    json_t *rows = pt_rows_select(database, sql, values, error);
    bool taken = rows && (json_array_size(rows) || not_found(pt_id_of(values), error)) &&
                 check_memory(json_object_update(object, json_array_get(rows, 0)) == 0, error);
    json_decref(rows);
    return taken;
}

static json_t *keep_if(bool succeeded, json_t *value) {
    if (succeeded)
        return value;
    json_decref(value);
    return NULL;
}

json_t *pt_conversation_draft(const json_t *like, pt_error *error) {
    json_t *draft = json_pack(
        "{s:s, s:s, s:s, s:o, s:[]}", "title", "", "model", pt_json_span_at(like, "model").data,
        "system", pt_json_span_at(like, "system").data, "settings",
        like ? json_deep_copy(json_object_get(like, "settings")) : json_object(), "messages");
    return keep_if(check_memory(draft, error), draft);
}

static bool read_whole(const pt_database *database, json_t *conversation, pt_error *error) {
    if (!take_row(database,
                  "SELECT " SUMMARY ", system, settings FROM conversations c WHERE id = :id",
                  conversation, conversation, error))
        return false;
    json_t *messages =
        pt_rows_select(database,
                       "SELECT id, time, role, content, reasoning_content, tool_calls,"
                       " tool_call_id, name, reply, error FROM messages"
                       " WHERE conversation = :id ORDER BY id",
                       conversation, error);
    return messages &&
           check_memory(json_object_set_new(conversation, "messages", messages) == 0, error);
}

json_t *pt_conversation_get(const pt_database *database, int64_t id, pt_error *error) {
    json_t *conversation = json_pack("{s:I}", "id", (json_int_t)id);
    return keep_if(read_whole(database, conversation, error), conversation);
}

json_t *pt_conversation_latest(const pt_database *database, pt_error *error) {
    json_t *rows = pt_rows_select(
        database, "SELECT id FROM conversations c" NEWEST_FIRST " LIMIT 1", NULL, error);
    bool found = rows && (json_array_size(rows) ||
                          PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "there are no chats yet"));
    int64_t id = pt_id_of(json_array_get(rows, 0));
    json_decref(rows);
    return found ? pt_conversation_get(database, id, error) : NULL;
}

bool pt_conversation_refresh(const pt_database *database, json_t *conversation, pt_error *error) {
    return !pt_id_of(conversation) || read_whole(database, conversation, error);
}

json_t *pt_conversations_list(const pt_database *database, pt_error *error) {
    return pt_rows_select(
        database, "SELECT " SUMMARY ", " COUNT " FROM conversations c" NEWEST_FIRST, NULL, error);
}

// SQLite's own matching knows letter case only in ASCII.
static void find_excerpt(sqlite3_context *call, int count, sqlite3_value **arguments) {
    (void)count;
    pt_span text = {(const char *)sqlite3_value_text(arguments[0]), 0};
    text.size = (size_t)sqlite3_value_bytes(arguments[0]);
    pt_span excerpt;
    if (text.data && pt_finder_find(sqlite3_user_data(call), text, &excerpt))
        sqlite3_result_text(call, excerpt.data, (int)excerpt.size, SQLITE_TRANSIENT);
}

json_t *pt_conversations_search(const pt_database *database, const char *text, pt_error *error) {
    static const char sql[] =
        "SELECT " SUMMARY ", " COUNT ", coalesce((SELECT excerpt(content) " ITS_MESSAGES
        " AND excerpt(content) NOT NULL ORDER BY m.id LIMIT 1), excerpt(system), excerpt(title))"
        " AS excerpt FROM conversations c WHERE excerpt NOT NULL" NEWEST_FIRST;
    pt_finder *finder = pt_finder_create(pt_span_of(text), error);
    bool ready =
        finder && (sqlite3_create_function(database->handle, "excerpt", 1, SQLITE_UTF8, finder,
                                           find_excerpt, NULL, NULL) == SQLITE_OK ||
                   pt_database_fail(database, error));
    json_t *found = ready ? pt_rows_select(database, sql, NULL, error) : NULL;
    sqlite3_create_function(database->handle, "excerpt", 1, SQLITE_UTF8, NULL, NULL, NULL, NULL);
    pt_finder_free(finder);
    return found;
}

bool pt_conversation_update(const pt_database *database, json_t *conversation, json_t *changes,
                            pt_error *error) {
    if (!pt_id_of(conversation))
        return check_memory(json_object_update_recursive(conversation, changes) == 0, error);
    json_t *values = json_copy(changes);
    bool updated =
        check_memory(json_object_set(values, "id", json_object_get(conversation, "id")) == 0,
                     error) &&
        pt_rows_change(database,
                       "UPDATE conversations SET title = coalesce(:title, title),"
                       " model = coalesce(:model, model), system = coalesce(:system, system),"
                       " settings = json_patch(settings, coalesce(:settings, '{}')) WHERE id = :id",
                       values, error);
    json_decref(values);
    return updated && read_whole(database, conversation, error);
}

static bool insert_message(const pt_database *database, const json_t *conversation, json_t *message,
                           pt_error *error) {
    json_t *values = json_copy(message);
    bool inserted =
        check_memory(json_object_set(values, "conversation", json_object_get(conversation, "id")) ==
                         0,
                     error) &&
        take_row(database,
                 "INSERT INTO messages (conversation, time, role, content, reasoning_content,"
                 " tool_calls, tool_call_id, name, reply, error) VALUES (:conversation, " NOW ","
                 " :role, :content, :reasoning_content, :tool_calls, :tool_call_id, :name, :reply,"
                 " :error) RETURNING id, time",
                 values, message, error);
    json_decref(values);
    return inserted;
}

static bool write_messages(const pt_database *database, json_t *conversation, size_t kept,
                           json_t *messages, pt_error *error) {
    const char *sql =
        pt_id_of(conversation)
            ? "UPDATE conversations SET updated = " NOW " WHERE id = :id RETURNING id"
            : "INSERT INTO conversations (title, model, system, settings, created,"
              " updated) VALUES (:title, :model, :system, json_patch('{}', :settings), " NOW
              ", " NOW ") RETURNING id";
    bool written = take_row(database, sql, conversation, conversation, error);
    const json_t *old = json_object_get(conversation, "messages");
    for (size_t i = kept; written && i < json_array_size(old); i++)
        written = pt_rows_change(database, "DELETE FROM messages WHERE id = :id",
                                 json_array_get(old, i), error);
    for (size_t i = 0; written && i < json_array_size(messages); i++)
        written = insert_message(database, conversation, json_array_get(messages, i), error);
    return written;
}

bool pt_conversation_add(const pt_database *database, json_t *conversation, size_t kept,
                         json_t *messages, pt_error *error) {
    bool was_draft = !pt_id_of(conversation);
    bool written = pt_rows_change(database, "BEGIN IMMEDIATE", NULL, error) &&
                   write_messages(database, conversation, kept, messages, error);
    if (!pt_rows_finish(database, written, error)) {
        if (was_draft)
            json_object_del(conversation, "id");
        return false;
    }
    json_t *all = json_object_get(conversation, "messages");
    while (json_array_size(all) > kept)
        json_array_remove(all, json_array_size(all) - 1);
    return check_memory(json_array_extend(all, messages) == 0, error);
}

// secure_delete overwrites a row, but not the copies that it left when it moved between pages. The
// new file is built in memory, since a phone has no folder for temporary files.
static bool rewrite(const pt_database *database, pt_error *error) {
    if (pt_rows_change(database, "PRAGMA temp_store = MEMORY", NULL, error) &&
        pt_rows_change(database, "VACUUM", NULL, error))
        return true;
    pt_error_prefix(error, "the chat is deleted, but traces may stay until the next one is");
    return false;
}

bool pt_conversation_erase(const pt_database *database, int64_t id, pt_error *error) {
    json_t *key = json_pack("{s:I}", "id", (json_int_t)id);
    bool deleted =
        pt_rows_change(database, "PRAGMA secure_delete = ON", NULL, error) &&
        pt_rows_change(database, "BEGIN IMMEDIATE", NULL, error) &&
        pt_rows_change(database, "DELETE FROM messages WHERE conversation = :id", key, error) &&
        take_row(database, "DELETE FROM conversations WHERE id = :id RETURNING id", key, key,
                 error);
    json_decref(key);
    return pt_rows_finish(database, deleted, error) && rewrite(database, error);
}
