// The one SQLite database, in the data folder.
#pragma once

#include <sqlite3.h>

#include "base/file.h"

enum { PT_SCHEMA_VERSION = 2 };

typedef struct pt_database {
    sqlite3 *handle;
    pt_path path;
} pt_database;

// So that a command that only reads need not create it.
bool pt_database_exists(const char *folder);

// Creates its file if need be, and lets only the user read it. Opening tries this too.
bool pt_database_make_private(const char *folder, pt_error *error);

// Creates the database or brings it up to date. One from a newer palmtune is refused, untouched.
bool pt_database_open(pt_database *database, const char *folder, pt_error *error);
bool pt_database_open_usual(pt_database *database, pt_error *error); // In the data folder.
void pt_database_close(pt_database *database);

// Opening does this. It is for a handle that was opened otherwise.
bool pt_database_update_schema(const pt_database *database, pt_error *error);

// Compiles `sql` with its parameters bound to `texts`, which must outlive the statement.
sqlite3_stmt *pt_database_prepare(const pt_database *database, const char *sql,
                                  const char *const *texts, size_t count, pt_error *error);

// Reports SQLite's last error. Always false.
bool pt_database_fail(const pt_database *database, pt_error *error);
