#include "store/tuned.h"

#include <stdlib.h>

#include "base/numbers.h"

// The parameters are the key's device, model and path, all NULL for no key.
#define OF_THE_MODEL "(?2 IS NULL OR model = ?2 OR path = ?3)"
#define IN_FORCE                                                                                   \
    "FROM tuned WHERE NOT undone AND " OF_THE_MODEL                                                \
    " ORDER BY model = ?2 DESC, device = ?1 DESC, id DESC LIMIT 1"

static sqlite3_stmt *prepare(const pt_database *database, const char *sql, const pt_tuned_key *key,
                             pt_error *error) {
    if (!key)
        return pt_database_prepare(database, sql, NULL, 0, error);
    const char *texts[] = {key->device, key->model, key->path};
    return pt_database_prepare(database, sql, texts, PT_COUNT(texts), error);
}

static bool finish(const pt_database *database, sqlite3_stmt *statement, pt_error *error) {
    bool done =
        statement && (sqlite3_step(statement) == SQLITE_DONE || pt_database_fail(database, error));
    sqlite3_finalize(statement);
    return done;
}

// As "4@4-7 2@6-7". Free it with sqlite3_free.
static char *format_ranking(const pt_ranking *ranking) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (size_t i = 0; i < ranking->count; i++)
        sqlite3_str_appendf(text, "%s%d@%s", i ? " " : "", (int)ranking->teams[i].threads,
                            pt_cpu_set_format(&ranking->teams[i].cpus).text);
    return sqlite3_str_finish(text);
}

bool pt_tuned_save(const pt_database *database, const pt_tuned_key *key, const char *goal,
                   const pt_tuned *tuned, pt_error *error) {
    char *prefill = format_ranking(&tuned->prefill);
    char *decode = format_ranking(&tuned->decode);
    const pt_config *other = &tuned->llamacpp;
    const pt_backend *backend = &other->backend;
    char *teams = format_ranking(&(pt_ranking){{other->prefill, other->decode}, 2});
    const char *texts[] = {key->device,
                           key->model,
                           key->path,
                           key->program,
                           goal,
                           pt_tier_name(tuned->tier),
                           pt_kv_type_name(tuned->kv_type),
                           prefill,
                           decode,
                           backend->build,
                           tuned->build_version,
                           backend->device,
                           backend->build[0] ? pt_kv_type_name(other->kv_type) : "",
                           backend->build[0] ? teams : ""};
    const size_t numbers[] = {tuned->batch, backend->layers, backend->flash_attention};
    sqlite3_stmt *insert = pt_database_prepare(
        database,
        "INSERT INTO tuned (device, model, path, program, goal, kernels, kv_type, prefill_teams,"
        " decode_teams, build, build_version, build_device, build_kv_type, build_teams, batch,"
        " build_layers, build_flash_attention, decode_rate)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        texts, PT_COUNT(texts), error);
    for (size_t i = 0; insert && i < PT_COUNT(numbers); i++)
        sqlite3_bind_int(insert, (int)(PT_COUNT(texts) + 1 + i), (int)numbers[i]);
    if (insert)
        sqlite3_bind_double(insert, sqlite3_bind_parameter_count(insert), tuned->decode_rate);
    bool saved = finish(database, insert, error);
    sqlite3_free(prefill);
    sqlite3_free(decode);
    sqlite3_free(teams);
    return saved;
}

static const char *text_at(sqlite3_stmt *row, int column) {
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

static bool read_team(const char *word, pt_team *team, pt_error *error) {
    char *rest;
    team->threads = strtoul(word, &rest, 10);
    if (*rest != '@' || team->threads < 1 || team->threads > PT_MAX_THREADS)
        return PT_FAIL(error, "'%.40s' is not threads and cores, as in 4@4-7", word);
    return pt_cpu_set_parse(rest + 1, &team->cpus, error);
}

static bool read_ranking(const char *text, pt_ranking *ranking, pt_error *error) {
    for (ranking->count = 0; ranking->count < PT_MAX_TEAMS; text++) {
        pt_cpu_list word;
        size_t length = strcspn(text, " ");
        snprintf(word.text, sizeof word.text, "%.*s", (int)length, text);
        if (!read_team(word.text, &ranking->teams[ranking->count++], error))
            return false;
        text += length;
        if (!*text)
            break;
    }
    return true;
}

static bool read_llamacpp(sqlite3_stmt *row, pt_tuned *tuned, pt_error *error) {
    pt_config *config = &tuned->llamacpp;
    pt_backend *backend = &config->backend;
    snprintf(backend->build, sizeof backend->build, "%s", text_at(row, 8));
    if (!backend->build[0])
        return true;
    snprintf(tuned->build_version, sizeof tuned->build_version, "%s", text_at(row, 9));
    snprintf(backend->device, sizeof backend->device, "%s", text_at(row, 10));
    backend->layers = pt_min((size_t)sqlite3_column_int64(row, 11), PT_ALL_LAYERS);
    backend->flash_attention = sqlite3_column_int(row, 12);
    pt_ranking teams;
    if (!pt_kv_type_parse(text_at(row, 13), &config->kv_type, error) ||
        !read_ranking(text_at(row, 14), &teams, error))
        return false;
    config->prefill = teams.teams[0];
    config->decode = teams.teams[teams.count - 1];
    return true;
}

static bool read_tuned(sqlite3_stmt *row, pt_tuned *tuned, pt_error *error) {
    *tuned = (pt_tuned){.decode_rate = sqlite3_column_double(row, 15)};
    tuned->batch = (size_t)sqlite3_column_int64(row, 0);
    if (tuned->batch < 1 || tuned->batch > PT_MAX_BATCH)
        return PT_FAIL(error, "the batch is %.40s, not from 1 to %d", text_at(row, 0),
                       PT_MAX_BATCH);
    return pt_tier_parse(text_at(row, 1), &tuned->tier, error) &&
           pt_kv_type_parse(text_at(row, 2), &tuned->kv_type, error) &&
           read_ranking(text_at(row, 3), &tuned->prefill, error) &&
           read_ranking(text_at(row, 4), &tuned->decode, error) && read_llamacpp(row, tuned, error);
}

bool pt_tuned_load(const pt_database *database, const pt_tuned_key *key, pt_tuned *tuned,
                   pt_tuned_match *match, pt_error *error) {
    sqlite3_stmt *query =
        prepare(database,
                "SELECT batch, kernels, kv_type, prefill_teams, decode_teams,"
                " device, model, program, build, build_version, build_device,"
                " build_layers, build_flash_attention, build_kv_type, build_teams,"
                " decode_rate " IN_FORCE,
                key, error);
    if (!query)
        return false;
    int status = sqlite3_step(query);
    *match = (pt_tuned_match){.found = status == SQLITE_ROW};
    bool loaded = match->found || status == SQLITE_DONE || pt_database_fail(database, error);
    if (match->found) {
        match->other_device = strcmp(text_at(query, 5), key->device) != 0;
        match->other_model = strcmp(text_at(query, 6), key->model) != 0;
        match->other_program = strcmp(text_at(query, 7), key->program) != 0;
        loaded = read_tuned(query, tuned, error);
        if (!loaded)
            pt_error_prefix(error,
                            "the tuned settings in %s are damaged (tune again to replace them)",
                            database->path.text);
    }
    sqlite3_finalize(query);
    return loaded;
}

bool pt_tuned_undo(const pt_database *database, const pt_tuned_key *key, pt_error *error) {
    const char *sql = "UPDATE tuned SET undone = 1 WHERE id = (SELECT id " IN_FORCE ")";
    return finish(database, prepare(database, sql, key, error), error) &&
           (sqlite3_changes(database->handle) > 0 ||
            PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "there is no tune to undo"));
}

json_t *pt_tuned_history(const pt_database *database, const pt_tuned_key *key, pt_error *error) {
    sqlite3_stmt *query = prepare(
        database,
        "SELECT tuned_at, CASE WHEN undone THEN 'undone' WHEN id = (SELECT max(id) FROM tuned AS t"
        " WHERE NOT t.undone AND t.device = tuned.device AND t.model = tuned.model)"
        " THEN 'in force' ELSE 'replaced' END AS state, path, device, program, goal, kernels,"
        " kv_type, batch, prefill_teams, decode_teams, build, build_version, build_device,"
        " build_layers, build_flash_attention, build_kv_type, build_teams"
        " FROM tuned WHERE " OF_THE_MODEL " ORDER BY id",
        key, error);
    if (!query)
        return NULL;
    json_t *rows = json_array();
    int status;
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int i = 0; i < sqlite3_column_count(query); i++)
            json_object_set_new(row, sqlite3_column_name(query, i),
                                pt_json_text(text_at(query, i)));
        json_array_append_new(rows, row);
    }
    if (status != SQLITE_DONE) {
        pt_database_fail(database, error);
        json_decref(rows);
        rows = NULL;
    }
    sqlite3_finalize(query);
    return rows;
}
