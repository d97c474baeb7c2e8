#include "store/results.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/numbers.h"

static bool add_hash(const json_t *part, uint64_t *sum) {
    char *text = json_dumps(part, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        return false;
    *sum += XXH3_64bits(text, strlen(text));
    free(text);
    return true;
}

// It is the same result after another program has sorted it, or written 35 for 35.0.
static bool find_digest(const char *written, char *digest, size_t size) {
    json_t *result = json_loads(written, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *arms = json_object_get(result, "arms");
    uint64_t sum = 0;
    bool found = true;
    for (size_t i = 0; found && i < json_array_size(arms); i++)
        found = add_hash(json_array_get(arms, i), &sum);
    json_object_del(result, "arms");
    found = found && add_hash(result, &sum);
    json_decref(result);
    snprintf(digest, size, "%016" PRIx64, sum);
    return found;
}

static bool insert(const pt_database *database, const char *digest, const char *time,
                   const char *text, pt_error *error) {
    const char *texts[] = {digest, time, text};
    sqlite3_stmt *statement = pt_database_prepare(
        database, "INSERT OR IGNORE INTO results (digest, time, json) VALUES (?, ?, ?)", texts,
        PT_COUNT(texts), error);
    bool done =
        statement && (sqlite3_step(statement) == SQLITE_DONE || pt_database_fail(database, error));
    sqlite3_finalize(statement);
    return done;
}

static bool find_entry(const pt_database *database, const char *digest, pt_result_entry *entry,
                       pt_error *error) {
    entry->added = sqlite3_changes(database->handle) > 0;
    sqlite3_stmt *query =
        pt_database_prepare(database, "SELECT id FROM results WHERE digest = ?", &digest, 1, error);
    bool found = query && (sqlite3_step(query) == SQLITE_ROW || pt_database_fail(database, error));
    entry->number = found ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return found;
}

bool pt_results_add(const pt_database *database, json_t *result, pt_result_entry *entry,
                    pt_error *error) {
    pt_result_drop_folders(result);
    if (!pt_result_check(result, error))
        return false;
    char digest[17];
    char *text = json_dumps(result, JSON_COMPACT | PT_RESULT_PRECISION);
    bool stored = text && find_digest(text, digest, sizeof digest)
                      ? insert(database, digest, pt_json_text_at(result, "time"), text, error)
                      : PT_FAIL(error, "out of memory storing a result");
    free(text);
    return stored && (!entry || find_entry(database, digest, entry, error));
}

// The row is an id and a text.
static json_t *read_row(const pt_database *database, sqlite3_stmt *row, pt_error *error) {
    json_t *result = json_loads((const char *)sqlite3_column_text(row, 1), 0, NULL);
    if (pt_result_check(result, error))
        return result;
    pt_error_prefix(error, "result %lld in %s is damaged", sqlite3_column_int64(row, 0),
                    database->path.text);
    json_decref(result);
    return NULL;
}

json_t *pt_results_get(const pt_database *database, int64_t number, pt_error *error) {
    sqlite3_stmt *query =
        pt_database_prepare(database, "SELECT id, json FROM results WHERE id = ?", NULL, 0, error);
    if (!query)
        return NULL;
    sqlite3_bind_int64(query, 1, number);
    int status = sqlite3_step(query);
    json_t *result = NULL;
    if (status == SQLITE_ROW)
        result = read_row(database, query, error);
    else if (status == SQLITE_DONE)
        (void)PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "there is no result %" PRId64, number);
    else
        pt_database_fail(database, error);
    sqlite3_finalize(query);
    return result;
}

bool pt_results_visit(const pt_database *database, pt_result_visitor *visit, void *context,
                      pt_error *error) {
    sqlite3_stmt *query = pt_database_prepare(
        database, "SELECT id, json FROM results ORDER BY time, id", NULL, 0, error);
    bool going = query != NULL;
    int status = SQLITE_DONE;
    while (going && (status = sqlite3_step(query)) == SQLITE_ROW) {
        json_t *result = read_row(database, query, error);
        going = result && visit(context, sqlite3_column_int64(query, 0), result, error);
        json_decref(result);
    }
    going = going && (status == SQLITE_DONE || pt_database_fail(database, error));
    sqlite3_finalize(query);
    return going;
}

static bool add_to_listing(void *listing, int64_t number, json_t *result, pt_error *error) {
    json_t *entry = json_pack("{s:I}", "number", (json_int_t)number);
    json_object_update_missing(entry, result);
    json_object_del(entry, "arms");
    return json_array_append_new(listing, entry) == 0 ||
           PT_FAIL(error, "out of memory listing results");
}

json_t *pt_results_list(const pt_database *database, pt_error *error) {
    json_t *listing = json_array();
    if (pt_results_visit(database, add_to_listing, listing, error))
        return listing;
    json_decref(listing);
    return NULL;
}
