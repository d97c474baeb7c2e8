#include "chat/backup.h"

#include "chat/builtin/reply_settings.h"
#include "store/results.h"
#include "store/rows.h"
#include "tune/fit_setup.h"

// Named one by one, so that a new secret stays out by itself.
#define TRAVELS                                                                                    \
    "(name IN ('memory share', 'backend', 'default_model') OR name GLOB 'context of *'"            \
    " OR name GLOB 'backend of *')"

#define TUNED_COLUMNS                                                                              \
    "device, model, path, program, goal, kernels, kv_type, batch, prefill_teams, decode_teams,"    \
    " undone, tuned_at, build, build_version, build_device, build_layers, build_flash_attention,"  \
    " build_kv_type, build_teams, decode_rate"

#define IS_SOUND_MESSAGE                                                                           \
    "role IN ('user', 'assistant', 'tool') AND conversation IN (SELECT id FROM conversations)"     \
    " AND (reply IS NULL OR iif(json_valid(reply), json_type(reply) = 'object', 0))"               \
    " AND (tool_calls IS NULL OR iif(json_valid(tool_calls), json_type(tool_calls) = 'array'"      \
    " AND NOT EXISTS (SELECT 1 FROM json_each(tool_calls)"                                         \
    " WHERE json_type(tool_calls, fullkey || '.function.name') IS NOT 'text'), 0))"

// As one block of memory, which starts as a copy of `file`.
static bool open_in_memory(pt_database *copy, pt_span file, pt_error *error) {
    *copy = (pt_database){.path = {"the backup"}};
    if (sqlite3_open(":memory:", &copy->handle) != SQLITE_OK)
        return pt_database_fail(copy, error);
    unsigned char *bytes = sqlite3_malloc64(file.size + 1);
    if (!bytes)
        return PT_FAIL(error, "out of memory for a backup");
    if (file.size)
        memcpy(bytes, file.data, file.size);
    sqlite3_int64 size = (sqlite3_int64)file.size;
    return (sqlite3_deserialize(copy->handle, "main", bytes, size, size,
                                SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE) ==
                SQLITE_OK ||
            pt_database_fail(copy, error)) &&
           pt_rows_change(copy, "PRAGMA temp_store = MEMORY", NULL, error);
}

static bool copy_whole(const pt_database *copy, const pt_database *database, pt_error *error) {
    sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", database->handle, "main");
    if (!backup)
        return pt_database_fail(copy, error);
    int status = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    return status == SQLITE_DONE ||
           PT_FAIL(error, "cannot copy %s: %s", database->path.text, sqlite3_errstr(status));
}

// VACUUM leaves no trace of the deleted rows.
static bool strip(const pt_database *copy, pt_error *error) {
    return sqlite3_exec(copy->handle,
                        "PRAGMA journal_mode = OFF;"
                        "DELETE FROM settings WHERE NOT " TRAVELS ";"
                        "DELETE FROM text_settings WHERE NOT " TRAVELS ";"
                        "DELETE FROM builds; VACUUM",
                        NULL, NULL, NULL) == SQLITE_OK ||
           pt_database_fail(copy, error);
}

static bool write_out(const pt_database *copy, pt_buffer *file, pt_error *error) {
    sqlite3_int64 size = 0;
    const void *bytes = sqlite3_serialize(copy->handle, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    if (size > PT_MAX_BACKUP_BYTES)
        return PT_FAIL(error, "the backup has %lld bytes, and only %d could be restored", size,
                       PT_MAX_BACKUP_BYTES);
    pt_buffer_add(file, (pt_span){bytes, (size_t)size});
    return pt_buffer_check(file, error);
}

bool pt_backup_make(const pt_database *database, pt_buffer *file, pt_error *error) {
    pt_database copy;
    bool made = open_in_memory(&copy, (pt_span){0}, error) && copy_whole(&copy, database, error) &&
                strip(&copy, error) && write_out(&copy, file, error);
    pt_database_close(&copy);
    return made;
}

typedef struct restoring {
    const pt_database *database;
    pt_database backup;
    pt_restored *restored;
    pt_error *error;
} restoring;

// The file is a stranger's, so none of its views or triggers may run.
static bool open_backup(pt_database *backup, pt_span file, pt_error *error) {
    if (!open_in_memory(backup, file, error))
        return false;
    sqlite3 *handle = backup->handle;
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    return true;
}

static bool finds_nothing(const pt_database *backup, const char *sql, const char *otherwise,
                          pt_error *error) {
    json_t *values = json_pack("{si}", "most", PT_CONTEXT_MAX);
    json_t *rows = pt_rows_select(backup, sql, values, error);
    bool nothing = rows && (!json_array_size(rows) || PT_FAIL(error, "%s", otherwise));
    json_decref(rows);
    json_decref(values);
    return nothing;
}

static bool check_backup(const pt_database *backup, pt_error *error) {
    return finds_nothing(backup,
                         "SELECT 1 FROM pragma_user_version WHERE user_version = 0 OR NOT EXISTS"
                         " (SELECT 1 FROM sqlite_master WHERE name = 'tuned')",
                         "the file is no backup of palmtune's", error) &&
           finds_nothing(backup,
                         "SELECT 1 FROM pragma_integrity_check WHERE integrity_check != 'ok'",
                         "the backup is damaged", error) &&
           pt_database_update_schema(backup, error) &&
           finds_nothing(backup,
                         "SELECT 1 FROM settings WHERE " TRAVELS " AND value NOT BETWEEN 0 AND"
                         " iif(name = 'memory share', 100, :most)",
                         "one of the backup's settings is out of range", error) &&
           finds_nothing(backup,
                         "SELECT 1 FROM messages WHERE (" IS_SOUND_MESSAGE ") IS NOT TRUE LIMIT 1",
                         "one of the backup's messages is damaged", error);
}

static bool insert_each(const restoring *job, const json_t *rows, const char *sql) {
    bool inserted = rows != NULL;
    for (size_t i = 0; inserted && i < json_array_size(rows); i++)
        inserted = pt_rows_change(job->database, sql, json_array_get(rows, i), job->error);
    return inserted;
}

static bool copy_rows(const restoring *job, const char *select, const json_t *values,
                      const char *insert) {
    json_t *rows = pt_rows_select(&job->backup, select, values, job->error);
    bool copied = insert_each(job, rows, insert);
    json_decref(rows);
    return copied;
}

static bool restore_settings(const restoring *job) {
    return copy_rows(job, "SELECT name, value FROM settings WHERE " TRAVELS, NULL,
                     "REPLACE INTO settings VALUES (:name, :value)") &&
           copy_rows(job, "SELECT name, value FROM text_settings WHERE " TRAVELS, NULL,
                     "REPLACE INTO text_settings VALUES (:name, :value)");
}

// The last row for a device and a model is in force, so one that is no newer than ours stays out.
static bool restore_tunes(const restoring *job) {
    json_t *ours =
        pt_rows_select(job->database, "SELECT max(id) AS last FROM tuned", NULL, job->error);
    bool restored =
        ours &&
        copy_rows(job, "SELECT :last AS last, " TUNED_COLUMNS " FROM tuned ORDER BY id",
                  json_array_get(ours, 0),
                  "INSERT INTO tuned (" TUNED_COLUMNS ") SELECT :device, :model, :path,"
                  " :program, :goal, :kernels, :kv_type, :batch, :prefill_teams, :decode_teams,"
                  " :undone, :tuned_at, :build, :build_version, :build_device, :build_layers,"
                  " :build_flash_attention, :build_kv_type, :build_teams, :decode_rate"
                  " WHERE NOT EXISTS (SELECT 1 FROM tuned WHERE id <= :last AND device = :device"
                  " AND model = :model AND tuned_at >= :tuned_at)");
    json_decref(ours);
    return restored;
}

static bool restore_result(void *context, int64_t number, json_t *result, pt_error *error) {
    (void)number;
    const restoring *job = context;
    pt_result_entry entry;
    if (!pt_results_add(job->database, result, &entry, error))
        return false;
    job->restored->results += entry.added;
    return true;
}

static json_t *read_texts(const pt_database *database, const json_t *chat, pt_error *error) {
    return pt_rows_select(database,
                          "SELECT role, content FROM messages WHERE conversation = :id ORDER BY id",
                          chat, error);
}

static bool starts_with(const json_t *list, const json_t *start) {
    for (size_t i = 0; i < json_array_size(start); i++)
        if (!json_equal(json_array_get(list, i), json_array_get(start, i)))
            return false;
    return true;
}

// A chat that has gone on since the backup is still there. One that was edited is not.
static bool look_for_chat(const restoring *job, const json_t *chat, bool *is_there) {
    json_t *wanted = read_texts(&job->backup, chat, job->error);
    json_t *twins = pt_rows_select(
        job->database, "SELECT id FROM conversations WHERE created = :created", chat, job->error);
    bool looked = wanted && twins;
    *is_there = false;
    for (size_t i = 0; looked && !*is_there && i < json_array_size(twins); i++) {
        json_t *texts = read_texts(job->database, json_array_get(twins, i), job->error);
        looked = texts != NULL;
        *is_there = starts_with(texts, wanted);
        json_decref(texts);
    }
    json_decref(twins);
    json_decref(wanted);
    return looked;
}

static bool restore_chat(const restoring *job, const json_t *chat) {
    bool is_there;
    if (!pt_reply_settings_check(json_object_get(chat, "settings"), job->error) ||
        !look_for_chat(job, chat, &is_there))
        return false;
    if (is_there)
        return true;
    job->restored->chats++;
    return pt_rows_change(
               job->database,
               "INSERT INTO conversations (title, model, system, settings, created,"
               " updated) VALUES (:title, :model, :system, :settings, :created, :updated)",
               chat, job->error) &&
           copy_rows(job, "SELECT * FROM messages WHERE conversation = :id ORDER BY id", chat,
                     "INSERT INTO messages (conversation, time, role, content, reasoning_content,"
                     " tool_calls, tool_call_id, name, reply, error) VALUES"
                     " ((SELECT max(id) FROM conversations), :time, :role, :content,"
                     " :reasoning_content, :tool_calls, :tool_call_id, :name, :reply, :error)");
}

static bool restore_chats(const restoring *job) {
    json_t *chats = pt_rows_select(&job->backup, "SELECT * FROM conversations ORDER BY updated, id",
                                   NULL, job->error);
    bool restored = chats != NULL;
    for (size_t i = 0; restored && i < json_array_size(chats); i++)
        restored = restore_chat(job, json_array_get(chats, i));
    json_decref(chats);
    return restored;
}

static bool merge(restoring *job) {
    if (!pt_rows_change(job->database, "BEGIN IMMEDIATE", NULL, job->error))
        return false;
    bool merged = restore_settings(job) && restore_tunes(job) && restore_chats(job) &&
                  pt_results_visit(&job->backup, restore_result, job, job->error);
    return pt_rows_finish(job->database, merged, job->error);
}

bool pt_backup_restore(const pt_database *database, pt_span file, pt_restored *restored,
                       pt_error *error) {
    *restored = (pt_restored){0};
    restoring job = {database, .restored = restored, .error = error};
    bool done =
        open_backup(&job.backup, file, error) && check_backup(&job.backup, error) && merge(&job);
    pt_database_close(&job.backup);
    if (!done)
        pt_error_prefix(error, "nothing was restored");
    if (!done && error->cause == PT_CAUSE_SYSTEM)
        error->cause = PT_CAUSE_REQUEST;
    return done;
}
