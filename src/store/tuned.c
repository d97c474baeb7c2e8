#include "store/tuned.h"

#include <inttypes.h>

#include "base/numbers.h"

bool pt_tuned_save(const pt_database *database, pt_tuned_key key, const pt_config *config,
                   pt_error *error) {
    pt_cpu_list prefill = pt_cpu_set_format(&config->prefill.cpus);
    pt_cpu_list decode = pt_cpu_set_format(&config->decode.cpus);
    const char *texts[] = {
        key.device,
        key.model,
        pt_tier_name(config->tier),
        pt_kv_type_name(config->kv_type),
        prefill.text,
        decode.text,
        PT_VERSION,
    };
    const size_t counts[] = {config->prefill.threads, config->decode.threads, config->batch};
    sqlite3_stmt *insert = pt_database_prepare(
        database,
        "INSERT INTO tuned (device, model, kernels, kv_type, prefill_cpus, decode_cpus, program,"
        " prefill_threads, decode_threads, batch) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        texts, PT_COUNT(texts), error);
    if (!insert)
        return false;
    for (size_t i = 0; i < PT_COUNT(counts); i++)
        sqlite3_bind_int64(insert, (int)(PT_COUNT(texts) + i + 1), (sqlite3_int64)counts[i]);
    bool saved = sqlite3_step(insert) == SQLITE_DONE || pt_database_fail(database, error);
    sqlite3_finalize(insert);
    return saved;
}

static const char *text_at(sqlite3_stmt *row, int column) {
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

static bool read_count(sqlite3_stmt *row, int column, int64_t limit, size_t *count,
                       pt_error *error) {
    int64_t value = sqlite3_column_int64(row, column);
    *count = (size_t)value;
    return (value >= 1 && value <= limit) ||
           PT_FAIL(error, "%s is %" PRId64 ", not from 1 to %" PRId64,
                   sqlite3_column_name(row, column), value, limit);
}

static bool read_team(sqlite3_stmt *row, int column, pt_team *team, pt_error *error) {
    return pt_cpu_set_parse(text_at(row, column), &team->cpus, error) &&
           read_count(row, column + 1, PT_MAX_THREADS, &team->threads, error);
}

static bool read_config(sqlite3_stmt *row, pt_config *config, pt_error *error) {
    *config = (pt_config){0};
    return pt_tier_parse(text_at(row, 0), &config->tier, error) &&
           pt_kv_type_parse(text_at(row, 1), &config->kv_type, error) &&
           read_team(row, 2, &config->prefill, error) &&
           read_team(row, 4, &config->decode, error) &&
           read_count(row, 6, PT_MAX_BATCH, &config->batch, error);
}

bool pt_tuned_load(const pt_database *database, pt_tuned_key key, pt_config *config, bool *found,
                   pt_error *error) {
    const char *texts[] = {key.device, key.model};
    sqlite3_stmt *query = pt_database_prepare(
        database,
        "SELECT kernels, kv_type, prefill_cpus, prefill_threads, decode_cpus, decode_threads, batch"
        " FROM tuned WHERE device = ? AND model = ? ORDER BY id DESC LIMIT 1",
        texts, PT_COUNT(texts), error);
    if (!query)
        return false;
    int status = sqlite3_step(query);
    *found = status == SQLITE_ROW;
    bool loaded = *found || status == SQLITE_DONE || pt_database_fail(database, error);
    if (*found && !read_config(query, config, error)) {
        pt_error_prefix(error, "the tuned settings in %s are damaged (tune again to replace them)",
                        database->path.text);
        loaded = false;
    }
    sqlite3_finalize(query);
    return loaded;
}
