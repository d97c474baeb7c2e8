#include "store/settings.h"

#include "store/database.h"

static bool read_value(const pt_database *database, sqlite3_stmt *query, const char *name,
                       size_t most, size_t *value, pt_error *error) {
    int status = sqlite3_step(query);
    if (status != SQLITE_ROW)
        return status == SQLITE_DONE || pt_database_fail(database, error);
    *value = (size_t)sqlite3_column_int64(query, 0);
    return *value <= most ||
           PT_FAIL(error, "the setting '%s' in %s is %lld, and must be from 0 to %zu", name,
                   database->path.text, sqlite3_column_int64(query, 0), most);
}

bool pt_setting_load(const char *folder, const char *name, size_t most, size_t *value,
                     pt_error *error) {
    if (!pt_database_exists(folder))
        return true;
    pt_database database;
    if (!pt_database_open(&database, folder, error))
        return false;
    sqlite3_stmt *query = pt_database_prepare(
        &database, "SELECT value FROM settings WHERE name = ?", &name, 1, error);
    bool loaded = query && read_value(&database, query, name, most, value, error);
    sqlite3_finalize(query);
    pt_database_close(&database);
    return loaded;
}

bool pt_setting_save(const char *folder, const char *name, size_t value, pt_error *error) {
    pt_database database;
    if (!pt_database_open(&database, folder, error))
        return false;
    sqlite3_stmt *statement = pt_database_prepare(
        &database, "REPLACE INTO settings (name, value) VALUES (?, ?)", &name, 1, error);
    bool saved =
        statement && ((sqlite3_bind_int64(statement, 2, (sqlite3_int64)value) == SQLITE_OK &&
                       sqlite3_step(statement) == SQLITE_DONE) ||
                      pt_database_fail(&database, error));
    sqlite3_finalize(statement);
    pt_database_close(&database);
    return saved;
}
