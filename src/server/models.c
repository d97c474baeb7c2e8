#include "server/models.h"

#include "store/library/model_name.h"

static void name_after_file(pt_served_model *model) {
    pt_span name = pt_without_gguf_suffix(pt_span_of(pt_last_part(model->source.text)));
    snprintf(model->name, sizeof model->name, "%.*s", (int)name.size, name.data);
}

bool pt_served_model_choose(pt_served_model *chosen, const char *name, const pt_progress *progress,
                            pt_error *error) {
    pt_model_file file;
    if (!pt_model_file_find(&file, name, progress, error) ||
        !pt_path_format(&chosen->source, error, "%s", file.stand_in ? name : file.path.text))
        return false;
    name_after_file(chosen);
    return true;
}

bool pt_served_model_find(pt_served_model *model, const pt_served_model *chosen, const char *name,
                          pt_exchange *exchange) {
    *model = *chosen;
    if (*chosen->name && (!name || strcasecmp(name, chosen->name) == 0))
        return true;
    pt_library_entry entry;
    pt_error error;
    bool in_library = pt_library_find(&entry, name, &error);
    // The chosen model comes before the library's, unless one of those has the very name.
    if (*chosen->name && pt_model_name_matches(pt_span_of(chosen->name), pt_span_of(name)) &&
        !(in_library && strcasecmp(name, entry.name) == 0))
        return true;
    if (in_library) {
        model->source = entry.path;
        memcpy(model->name, entry.name, sizeof model->name);
        return true;
    }
    pt_failure failure = pt_failure_of(&error);
    if (error.cause == PT_CAUSE_NOT_FOUND) {
        failure.code = "model_not_found";
        failure.param = "model";
        if (*chosen->name)
            pt_error_set(&error, "%s; the default here is %s", error.message, chosen->name);
    }
    pt_exchange_fail(exchange, failure);
    return false;
}

static json_t *describe(const char *name, const char *path) {
    struct stat status;
    json_int_t created = stat(path, &status) == 0 ? status.st_mtime : 0;
    return json_pack("{so ss sI ss}", "id", pt_json_text(name), "object", "model", "created",
                     created, "owned_by", "palmtune");
}

// The default comes first, since many clients take the first.
void pt_answer_model_list(const pt_served_model *chosen, pt_exchange *exchange) {
    pt_error error;
    json_t *library = pt_library_list(&error);
    if (!library) {
        pt_exchange_fail(exchange, pt_failure_of(&error));
        return;
    }
    json_t *models = json_array();
    for (size_t i = 0; i < json_array_size(library); i++) {
        json_t *entry = json_array_get(library, i);
        const char *name = pt_json_span_at(entry, "name").data;
        size_t place =
            json_is_true(json_object_get(entry, "default")) ? 0 : json_array_size(models);
        if (strcasecmp(name, chosen->name) != 0)
            json_array_insert_new(models, place,
                                  describe(name, pt_json_span_at(entry, "path").data));
    }
    if (*chosen->name)
        json_array_insert_new(models, 0, describe(chosen->name, chosen->source.text));
    json_decref(library);
    pt_exchange_answer_json(exchange, json_pack("{ss so}", "object", "list", "data", models));
}

void pt_answer_model(const pt_served_model *chosen, pt_exchange *exchange) {
    pt_served_model model;
    if (pt_served_model_find(&model, chosen, exchange->subpath, exchange))
        pt_exchange_answer_json(exchange, describe(model.name, model.source.text));
}
