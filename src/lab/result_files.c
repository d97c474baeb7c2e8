#include "lab/result_files.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lab/pockettune.h"
#include "text/text_file.h"

static json_t *parse(const char *text, size_t size, pt_error *error) {
    if (size > PT_MAX_RESULT_BYTES) {
        pt_error_set(error, "it has %zu bytes, and the limit is %d", size, PT_MAX_RESULT_BYTES);
        return NULL;
    }
    json_error_t problem;
    json_t *file = json_loadb(text, size, JSON_REJECT_DUPLICATES, &problem);
    if (!file)
        pt_error_set(error, "line %d is not JSON: %s", problem.line, problem.text);
    return file;
}

static json_t *convert(json_t *file, pt_error *error) {
    const char *schema = pt_json_text_at(file, "schema");
    if (schema && strcmp(schema, PT_POCKETTUNE_SCHEMA) == 0)
        return pt_pockettune_convert(file, error);
    if (schema && strcmp(schema, PT_RESULT_SCHEMA) == 0)
        return json_incref(file);
    pt_error_set(error,
                 "its \"schema\" is %.80s, not " PT_RESULT_SCHEMA " or " PT_POCKETTUNE_SCHEMA,
                 schema ? schema : "missing");
    return NULL;
}

bool pt_results_import_text(const pt_database *database, pt_span text, pt_result_entry *entry,
                            pt_error *error) {
    json_t *file = parse(text.data, text.size, error);
    json_t *result = file ? convert(file, error) : NULL;
    bool is_sound = result && pt_result_check(result, error);
    if (!is_sound)
        error->cause = PT_CAUSE_REQUEST;
    bool imported = is_sound && pt_results_add(database, result, entry, error);
    json_decref(result);
    json_decref(file);
    return imported;
}

bool pt_results_import(const pt_database *database, const char *path, pt_result_entry *entry,
                       pt_error *error) {
    size_t size;
    char *text = pt_read_text_file(path, &size, error);
    if (!text)
        return false;
    bool imported = pt_results_import_text(database, (pt_span){text, size}, entry, error);
    if (!imported)
        pt_error_prefix(error, "cannot import %s", path);
    free(text);
    return imported;
}

typedef struct name_part {
    char text[49];
} name_part;

// Its runs of ASCII letters and digits, joined by `separator`.
static name_part words_of(const char *text, const char *separator) {
    name_part part = {""};
    for (size_t size = 0; *text && size + 1 < sizeof part.text; text++) {
        if (isalnum((unsigned char)*text))
            part.text[size++] = *text;
        else if (*separator && size && isalnum((unsigned char)text[1]))
            part.text[size++] = *separator;
    }
    return part;
}

pt_result_file_name pt_result_file_name_of(const json_t *result, int64_t number) {
    pt_result_file_name name;
    char ending[24] = "";
    if (number)
        snprintf(ending, sizeof ending, "-%" PRId64, number);
    snprintf(name.text, sizeof name.text, "%s-%s%s.json",
             words_of(pt_json_text_at(json_object_get(result, "device"), "name"), "-").text,
             words_of(pt_json_text_at(result, "time"), "").text, ending);
    return name;
}

bool pt_result_write(const json_t *result, int64_t number, const char *folder, pt_path *path,
                     pt_error *error) {
    pt_new_file file;
    if (!pt_path_format(path, error, "%s/%s", folder,
                        pt_result_file_name_of(result, number).text) ||
        !pt_new_file_open(&file, path->text, error))
        return false;
    bool written = (json_dumpf(result, file.stream, JSON_INDENT(1) | PT_RESULT_PRECISION) == 0 ||
                    PT_FAIL_ERRNO(error, "cannot write %s", path->text)) &&
                   pt_new_file_write(&file, "\n", 1, error) && pt_new_file_commit(&file, error);
    pt_new_file_discard(&file);
    return written;
}

typedef struct export_job {
    const char *folder;
    size_t count;
} export_job;

static bool export_one(void *context, int64_t number, json_t *result, pt_error *error) {
    export_job *job = context;
    pt_path path;
    bool written = pt_result_write(result, number, job->folder, &path, error);
    job->count += written;
    return written;
}

bool pt_results_export(const pt_database *database, const char *folder, size_t *count,
                       pt_error *error) {
    export_job job = {folder, 0};
    bool exported = (*folder || PT_FAIL(error, "the folder's name is empty")) &&
                    pt_make_folders(folder, error) &&
                    pt_results_visit(database, export_one, &job, error);
    *count = job.count;
    return exported;
}
