#include "store/backends.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "store/database.h"
#include "store/settings.h"

#define WORKERS_SETTING "rpc workers"

bool pt_registered_builds_load(const char *folder, pt_named_build builds[PT_MAX_REGISTERED_BUILDS],
                               size_t *count, pt_error *error) {
    *count = 0;
    if (!pt_database_exists(folder))
        return true;
    pt_database database;
    if (!pt_database_open(&database, folder, error))
        return false;
    sqlite3_stmt *query = pt_database_prepare(
        &database, "SELECT name, path FROM builds ORDER BY rowid", NULL, 0, error);
    int status = SQLITE_DONE;
    while (query && *count < PT_MAX_REGISTERED_BUILDS &&
           (status = sqlite3_step(query)) == SQLITE_ROW) {
        pt_named_build *build = &builds[(*count)++];
        snprintf(build->name, sizeof build->name, "%s", sqlite3_column_text(query, 0));
        snprintf(build->path.text, sizeof build->path.text, "%s", sqlite3_column_text(query, 1));
    }
    bool loaded = query && (status == SQLITE_ROW || status == SQLITE_DONE ||
                            pt_database_fail(&database, error));
    sqlite3_finalize(query);
    pt_database_close(&database);
    return loaded;
}

// Runs a statement on a name, or on a name and a path, and says whether it changed a row.
static bool change(const char *folder, const char *sql, const char *name, const char *path,
                   bool *changed, pt_error *error) {
    pt_database database;
    if (!pt_database_open(&database, folder, error))
        return false;
    sqlite3_stmt *statement =
        pt_database_prepare(&database, sql, (const char *[]){name, path}, path ? 2 : 1, error);
    if (statement && path)
        sqlite3_bind_int(statement, 3, PT_MAX_REGISTERED_BUILDS);
    bool done =
        statement && (sqlite3_step(statement) == SQLITE_DONE || pt_database_fail(&database, error));
    *changed = sqlite3_changes(database.handle) > 0;
    sqlite3_finalize(statement);
    pt_database_close(&database);
    return done;
}

bool pt_registered_build_save(const char *folder, const char *name, const char *path,
                              pt_error *error) {
    const char *sql = "INSERT INTO builds (name, path) SELECT ?1, ?2"
                      " WHERE (SELECT count(*) FROM builds WHERE name != ?1) < ?3"
                      " ON CONFLICT (name) DO UPDATE SET path = ?2";
    bool changed;
    return change(folder, sql, name, path, &changed, error) &&
           (changed || PT_REFUSE(error, PT_CAUSE_REQUEST, "at most %d builds can be registered",
                                 PT_MAX_REGISTERED_BUILDS));
}

bool pt_registered_build_remove(const char *folder, const char *name, pt_error *error) {
    bool changed;
    return change(folder, "DELETE FROM builds WHERE name = ?", name, NULL, &changed, error) &&
           (changed ||
            PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "no build is registered as '%.80s'", name));
}

// The end of the HOST:PORT that `text` starts with, or NULL.
static const char *skip_worker(const char *text) {
    const char *colon = text;
    while (isalnum((unsigned char)*colon) || (colon > text && *colon && strchr("-._", *colon)))
        colon++;
    if (colon == text || *colon != ':' || !isdigit((unsigned char)colon[1]))
        return NULL;
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    return port >= 1 && port <= UINT16_MAX ? end : NULL;
}

bool pt_rpc_workers_parse(const char *text, pt_rpc_workers *workers, pt_error *error) {
    *workers = (pt_rpc_workers){""};
    if (strcasecmp(text, "none") == 0)
        return true;
    const char *end = skip_worker(text);
    while (end && *end == ',')
        end = skip_worker(end + 1);
    if (!end || *end || strlen(text) >= sizeof workers->text)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "RPC workers are none, or HOST:PORT,... in under %zu bytes, not '%.80s'",
                         sizeof workers->text, text);
    snprintf(workers->text, sizeof workers->text, "%s", text);
    return true;
}

bool pt_rpc_workers_load(const char *folder, pt_rpc_workers *workers, pt_error *error) {
    pt_setting_text stored;
    return pt_setting_load_text(folder, WORKERS_SETTING, &stored, error) &&
           pt_rpc_workers_parse(stored.text[0] ? stored.text : "none", workers, error);
}

bool pt_rpc_workers_save(const char *folder, const pt_rpc_workers *workers, pt_error *error) {
    return pt_setting_save_text(folder, WORKERS_SETTING, workers->text, error);
}

json_t *pt_backend_choice_json(const pt_backend_choice *choice) {
    return json_pack("{s:s*, s:s*, s:o*}", "engine", choice->engine[0] ? choice->engine : NULL,
                     "device", choice->device[0] ? choice->device : NULL, "layers",
                     choice->has_layers ? json_integer((json_int_t)choice->layers) : NULL);
}

static pt_setting_text choice_setting(const pt_model_file *model) {
    pt_setting_text name = {"backend"};
    if (model)
        snprintf(name.text, sizeof name.text, "backend of %s", model->identity);
    return name;
}

bool pt_backend_choice_load(const char *folder, const pt_model_file *model,
                            pt_backend_choice *choice, pt_error *error) {
    pt_setting_text stored;
    if (!pt_setting_load_text(folder, choice_setting(model).text, &stored, error))
        return false;
    json_t *object = json_loads(stored.text, 0, NULL);
    *choice = (pt_backend_choice){0};
    snprintf(choice->engine, sizeof choice->engine, "%.*s",
             PT_SPAN_ARGUMENTS(pt_json_span_at(object, "engine")));
    snprintf(choice->device, sizeof choice->device, "%.*s",
             PT_SPAN_ARGUMENTS(pt_json_span_at(object, "device")));
    choice->has_layers =
        pt_json_index(json_object_get(object, "layers"), PT_ALL_LAYERS + 1, &choice->layers);
    json_decref(object);
    return true;
}

bool pt_backend_choice_save(const char *folder, const pt_model_file *model,
                            const pt_backend_choice *choice, pt_error *error) {
    json_t *object = pt_backend_choice_json(choice);
    pt_setting_text text = {""};
    json_dumpb(object, text.text, sizeof text.text - 1, JSON_COMPACT);
    json_decref(object);
    return pt_setting_save_text(folder, choice_setting(model).text, text.text, error);
}
