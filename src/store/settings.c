#include "store/settings.h"

#include <stdlib.h>
#include <string.h>

#include "store/database.h"

// Runs a statement on a name, or on a name and a value. A row that it gives goes to `found`.
static bool run(const char *folder, const char *sql, const char *name, const char *value,
                pt_setting_text *found, pt_error *error) {
    *found = (pt_setting_text){""};
    if (!value && !pt_database_exists(folder))
        return true;
    pt_database database;
    if (!pt_database_open(&database, folder, error))
        return false;
    sqlite3_stmt *statement =
        pt_database_prepare(&database, sql, (const char *[]){name, value}, value ? 2 : 1, error);
    int status = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    if (status == SQLITE_ROW)
        snprintf(found->text, sizeof found->text, "%s", sqlite3_column_text(statement, 0));
    else if (statement && status != SQLITE_DONE)
        pt_database_fail(&database, error);
    sqlite3_finalize(statement);
    pt_database_close(&database);
    return status == SQLITE_ROW || status == SQLITE_DONE;
}

bool pt_setting_load(const char *folder, const char *name, size_t most, size_t *value,
                     pt_error *error) {
    pt_setting_text found;
    if (!run(folder, "SELECT value FROM settings WHERE name = ?", name, NULL, &found, error))
        return false;
    if (!found.text[0])
        return true;
    *value = (size_t)strtoll(found.text, NULL, 10);
    return *value <= most ||
           PT_FAIL(error, "the setting '%s' in %s/palmtune.db is %.30s, and must be from 0 to %zu",
                   name, folder, found.text, most);
}

bool pt_setting_save(const char *folder, const char *name, size_t value, pt_error *error) {
    pt_setting_text number; // The column's type makes an integer of it.
    snprintf(number.text, sizeof number.text, "%zu", value);
    return run(folder, "REPLACE INTO settings (name, value) VALUES (?, ?)", name, number.text,
               &(pt_setting_text){""}, error);
}

bool pt_setting_load_text(const char *folder, const char *name, pt_setting_text *value,
                          pt_error *error) {
    return run(folder, "SELECT value FROM text_settings WHERE name = ?", name, NULL, value, error);
}

bool pt_setting_save_text(const char *folder, const char *name, const char *value,
                          pt_error *error) {
    pt_setting_text none;
    if (strlen(value) >= sizeof none.text)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the setting '%s' has %zu bytes; the limit is %zu", name, strlen(value),
                         sizeof none.text - 1);
    return run(folder, "REPLACE INTO text_settings (name, value) VALUES (?, ?)", name, value, &none,
               error);
}
