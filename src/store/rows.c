#include "store/rows.h"

#include <stdlib.h>

static int bind_value(sqlite3_stmt *statement, int place, const json_t *value) {
    if (!value)
        return SQLITE_OK;
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, place, json_integer_value(value));
    if (json_is_string(value))
        return sqlite3_bind_text64(statement, place, json_string_value(value),
                                   json_string_length(value), SQLITE_STATIC, SQLITE_UTF8);
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    return text ? sqlite3_bind_text(statement, place, text, -1, free) : SQLITE_NOMEM;
}

static bool bind_values(const pt_database *database, sqlite3_stmt *statement, const json_t *values,
                        pt_error *error) {
    for (int place = 1; place <= sqlite3_bind_parameter_count(statement); place++) {
        const char *name = sqlite3_bind_parameter_name(statement, place) + 1;
        int status = bind_value(statement, place, pt_json_member(values, name));
        if (status != SQLITE_OK)
            return PT_FAIL(error, "cannot use %s: %s", database->path.text, sqlite3_errstr(status));
    }
    return true;
}

static json_t *read_column(sqlite3_stmt *row, int column) {
    if (sqlite3_column_type(row, column) == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(row, column));
    const char *text = (const char *)sqlite3_column_text(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);
    const char *type = sqlite3_column_decltype(row, column);
    return type && strcmp(type, "JSON TEXT") == 0 ? json_loadb(text, size, JSON_ALLOW_NUL, NULL)
                                                  : json_stringn(text, size);
}

static bool add_row(const pt_database *database, sqlite3_stmt *row, json_t *rows, pt_error *error) {
    json_t *object = json_object();
    if (json_array_append_new(rows, object) != 0)
        return PT_FAIL(error, "out of memory reading %s", database->path.text);
    for (int column = 0; column < sqlite3_column_count(row); column++) {
        const char *name = sqlite3_column_name(row, column);
        if (sqlite3_column_type(row, column) != SQLITE_NULL &&
            json_object_set_new(object, name, read_column(row, column)) != 0)
            return PT_FAIL(error, "a row's '%s' in %s is damaged", name, database->path.text);
    }
    return true;
}

json_t *pt_rows_select(const pt_database *database, const char *sql, const json_t *values,
                       pt_error *error) {
    sqlite3_stmt *statement = pt_database_prepare(database, sql, NULL, 0, error);
    json_t *rows = json_array();
    bool going = statement && bind_values(database, statement, values, error);
    int status = SQLITE_DONE;
    while (going && (status = sqlite3_step(statement)) == SQLITE_ROW)
        going = add_row(database, statement, rows, error);
    going = going && (status == SQLITE_DONE || pt_database_fail(database, error));
    sqlite3_finalize(statement);
    if (going)
        return rows;
    json_decref(rows);
    return NULL;
}

bool pt_rows_change(const pt_database *database, const char *sql, const json_t *values,
                    pt_error *error) {
    json_t *rows = pt_rows_select(database, sql, values, error);
    bool done = rows != NULL;
    json_decref(rows);
    return done;
}

bool pt_rows_finish(const pt_database *database, bool succeeded, pt_error *error) {
    if (succeeded && pt_rows_change(database, "COMMIT", NULL, error))
        return true;
    pt_rows_change(database, "ROLLBACK", NULL, &(pt_error){0});
    return false;
}
