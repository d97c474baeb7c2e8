#include "store/database.h"

#include <fcntl.h>
#include <unistd.h>

#include "store/folders.h"

// Restoring a large backup writes for seconds, and a reply that ends meanwhile must not be lost.
enum { WRITER_WAIT_MS = 60000 };

// Step N takes the schema from version N to N + 1. A released step never changes.
static const char *const schema_steps[PT_SCHEMA_VERSION] = {
    "CREATE TABLE results ("
    "  id INTEGER PRIMARY KEY,"
    "  digest TEXT NOT NULL UNIQUE,"
    "  time TEXT NOT NULL,"
    "  json TEXT NOT NULL);"
    "CREATE INDEX results_by_time ON results (time);"
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL);"
    "CREATE TABLE tuned ("
    "  id INTEGER PRIMARY KEY,"
    "  device TEXT NOT NULL,"
    "  model TEXT NOT NULL,"
    "  path TEXT NOT NULL,"
    "  program TEXT NOT NULL,"
    "  goal TEXT NOT NULL,"
    "  kernels TEXT NOT NULL,"
    "  kv_type TEXT NOT NULL,"
    "  batch INTEGER NOT NULL,"
    "  prefill_teams TEXT NOT NULL,"
    "  decode_teams TEXT NOT NULL,"
    "  undone INTEGER NOT NULL DEFAULT 0,"
    "  tuned_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);"
    "CREATE INDEX tuned_by_key ON tuned (device, model);"
    "PRAGMA user_version = 1;",

    "CREATE TABLE text_settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);"
    "CREATE TABLE conversations ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  title TEXT NOT NULL,"
    "  model TEXT NOT NULL,"
    "  system TEXT NOT NULL,"
    "  settings JSON TEXT NOT NULL,"
    "  created TEXT NOT NULL,"
    "  updated TEXT NOT NULL);"
    "CREATE INDEX conversations_by_age ON conversations (created);"
    "CREATE TABLE messages ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  conversation INTEGER NOT NULL REFERENCES conversations,"
    "  time TEXT NOT NULL,"
    "  role TEXT NOT NULL,"
    "  content TEXT NOT NULL,"
    "  reasoning_content TEXT,"
    "  tool_calls JSON TEXT,"
    "  tool_call_id TEXT,"
    "  name TEXT,"
    "  reply JSON TEXT,"
    "  error TEXT);"
    "CREATE INDEX messages_by_conversation ON messages (conversation);"
    "CREATE TABLE builds (name TEXT PRIMARY KEY COLLATE NOCASE, path TEXT NOT NULL);"
    "ALTER TABLE tuned ADD COLUMN build TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE tuned ADD COLUMN build_version TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE tuned ADD COLUMN build_device TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE tuned ADD COLUMN build_layers INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tuned ADD COLUMN build_flash_attention INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE tuned ADD COLUMN build_kv_type TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE tuned ADD COLUMN build_teams TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE tuned ADD COLUMN decode_rate REAL NOT NULL DEFAULT 0;"
    "PRAGMA user_version = 2;",
};

static bool locate(pt_path *path, const char *folder, pt_error *error) {
    return pt_path_format(path, error, "%s/palmtune.db", folder);
}

bool pt_database_exists(const char *folder) {
    pt_path path;
    pt_error ignored;
    return locate(&path, folder, &ignored) && access(path.text, F_OK) == 0;
}

bool pt_database_fail(const pt_database *database, pt_error *error) {
    bool is_full = sqlite3_errcode(database->handle) == SQLITE_FULL;
    return PT_REFUSE(error, is_full ? PT_CAUSE_DISK_FULL : PT_CAUSE_SYSTEM, "cannot use %s: %s",
                     database->path.text, sqlite3_errmsg(database->handle));
}

sqlite3_stmt *pt_database_prepare(const pt_database *database, const char *sql,
                                  const char *const *texts, size_t count, pt_error *error) {
    sqlite3_stmt *statement;
    int status = sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL);
    for (size_t i = 0; i < count && status == SQLITE_OK; i++)
        status = sqlite3_bind_text(statement, (int)i + 1, texts[i], -1, SQLITE_STATIC);
    if (status == SQLITE_OK)
        return statement;
    pt_database_fail(database, error);
    sqlite3_finalize(statement);
    return NULL;
}

static bool execute(const pt_database *database, const char *sql, pt_error *error) {
    return sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
           pt_database_fail(database, error);
}

static bool read_version(const pt_database *database, unsigned *version, pt_error *error) {
    sqlite3_stmt *query = pt_database_prepare(database, "PRAGMA user_version", NULL, 0, error);
    if (!query)
        return false;
    bool read = sqlite3_step(query) == SQLITE_ROW || pt_database_fail(database, error);
    *version = (unsigned)sqlite3_column_int(query, 0);
    sqlite3_finalize(query);
    return read && (*version <= PT_SCHEMA_VERSION ||
                    PT_FAIL(error,
                            "%s is from a newer palmtune: its version is %u, and this "
                            "program reads up to %d",
                            database->path.text, *version, PT_SCHEMA_VERSION));
}

bool pt_database_update_schema(const pt_database *database, pt_error *error) {
    unsigned version;
    if (!read_version(database, &version, error))
        return false;
    if (version == PT_SCHEMA_VERSION)
        return true;
    // Another process may get there first, so the version is read again under the write lock.
    if (!execute(database, "BEGIN IMMEDIATE", error) || !read_version(database, &version, error))
        return false;
    for (; version < PT_SCHEMA_VERSION; version++)
        if (!execute(database, schema_steps[version], error))
            return false;
    return execute(database, "COMMIT", error);
}

bool pt_database_make_private(const char *folder, pt_error *error) {
    pt_path path;
    if (!locate(&path, folder, error) || !pt_make_folders(folder, error))
        return false;
    // Never an open of a file that exists: closing it would drop this process's SQLite locks.
    int created = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (created >= 0)
        close(created);
    struct stat status;
    return (stat(path.text, &status) == 0 &&
            (!(status.st_mode & 077) || chmod(path.text, status.st_mode & 0700) == 0)) ||
           PT_FAIL_ERRNO(error, "cannot keep other users from reading %s", path.text);
}

bool pt_database_open(pt_database *database, const char *folder, pt_error *error) {
    database->handle = NULL;
    if (!locate(&database->path, folder, error) || !pt_make_folders(folder, error))
        return false;
    pt_database_make_private(folder, &(pt_error){0}); // It is usable even where that fails.
    bool opened = sqlite3_open(database->path.text, &database->handle) == SQLITE_OK &&
                  sqlite3_busy_timeout(database->handle, WRITER_WAIT_MS) == SQLITE_OK;
    if (opened ? pt_database_update_schema(database, error) : pt_database_fail(database, error))
        return true;
    pt_database_close(database);
    return false;
}

bool pt_database_open_usual(pt_database *database, pt_error *error) {
    pt_folders folders;
    return pt_folders_find(&folders, error) && pt_database_open(database, folders.data.text, error);
}

void pt_database_close(pt_database *database) {
    sqlite3_close(database->handle);
    database->handle = NULL;
}
