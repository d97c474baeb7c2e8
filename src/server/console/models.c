// The library: what is in it, its models' settings, and the ways in and out.
#include <stdlib.h>

#include "server/console/call.h"
#include "store/library/pull.h"
#include "store/library/upload.h"
#include "tune/backend.h"
#include "tune/fit_setup.h"
#include "tune/model_state.h"
#include "tune/models_report.h"

static json_t *list(pt_call *call) {
    json_t *report = pt_models_report(call->error);
    const json_t *library = json_object_get(report, "library");
    for (size_t i = 0; i < json_array_size(library); i++)
        pt_model_state_add(json_array_get(library, i), library, &call->console->overrides, false);
    return report;
}

static json_t *show(pt_call *call) {
    pt_library_entry entry;
    if (!pt_library_find(&entry, call->exchange->subpath, call->error))
        return NULL;
    json_t *library = pt_library_list(call->error);
    json_t *model = NULL;
    for (size_t i = 0; !model && i < json_array_size(library); i++)
        if (pt_span_is(pt_json_span_at(json_array_get(library, i), "name"), entry.name))
            model = json_incref(json_array_get(library, i));
    if (model)
        pt_model_state_add(model, library, &call->console->overrides, true);
    json_decref(library);
    return model;
}

static bool read_context(const pt_field *field, size_t *context) {
    const char *text;
    return pt_field_name(field, &text) &&
           (pt_context_parse(text, context, field->error) ||
            PT_REFUSE(field->error, PT_CAUSE_REQUEST, "%s", field->error->message));
}

static bool read_backend(const pt_field *backend, pt_backend_choice *choice) {
    pt_field device = pt_field_member(backend, "device");
    pt_field layers = pt_field_member(backend, "layers");
    const char *name;
    *choice = (pt_backend_choice){.has_layers = layers.value != NULL};
    return pt_field_expect(backend, JSON_OBJECT) && pt_field_name(&device, &name) &&
           ((size_t)snprintf(choice->device, sizeof choice->device, "%s", name) < PT_MAX_NAME ||
            pt_field_refuse(&device, "must be under %d bytes", PT_MAX_NAME)) &&
           (!layers.value || pt_field_count(&layers, 0, PT_ALL_LAYERS, &choice->layers));
}

// The backend is stored first, since only it can still be refused.
static json_t *change(pt_call *call) {
    pt_error *error = call->error;
    pt_field context = pt_field_member(&call->body, "context");
    pt_field backend = pt_field_member(&call->body, "backend");
    bool is_default = false;
    size_t tokens = 0;
    pt_backend_choice choice;
    pt_library_entry entry;
    pt_setup setup;
    bool changed =
        pt_call_flag(call, "default", &is_default) &&
        (!context.value || read_context(&context, &tokens)) &&
        (!backend.value || read_backend(&backend, &choice)) &&
        pt_library_find(&entry, call->exchange->subpath, error) &&
        pt_folders_find(&setup.folders, error) &&
        pt_model_file_find(&setup.model, entry.path.text, NULL, error) &&
        (!backend.value || pt_backend_set(&setup.folders, &setup.model, &choice, NULL, error)) &&
        (!context.value || pt_fit_store_context(&setup, tokens, error)) &&
        (!is_default || pt_library_set_default(entry.name, error));
    if (changed && (context.value || backend.value))
        pt_worker_unload_soon(call->console->tasks.worker);
    return changed ? show(call) : NULL;
}

// A file's space comes back only when it is no longer mapped.
static json_t *delete_model(pt_call *call) {
    pt_library_entry removed;
    if (!pt_remove(call->exchange->subpath, &removed, call->error))
        return NULL;
    pt_worker_unload_soon(call->console->tasks.worker);
    return json_object();
}

// After a failure the rest is still read, since a browser shows no answer that comes before that.
typedef struct receiving {
    pt_upload upload;
    bool is_open;
    pt_error error;
} receiving;

static void stop_receiving(receiving *file) {
    if (file->is_open)
        pt_upload_close(&file->upload);
    file->is_open = false;
}

static void receive(void *context, pt_span piece) {
    receiving *file = context;
    if (file && file->is_open && !pt_upload_add(&file->upload, piece, &file->error))
        stop_receiving(file);
}

static void close_receiving(void *file) {
    if (file)
        stop_receiving(file);
    free(file);
}

static void expect_file(void *context, pt_exchange *exchange) {
    (void)context;
    receiving *file = calloc(1, sizeof *file);
    exchange->sink = (pt_body_sink){receive, close_receiving, file};
    const char *length = pt_exchange_header(exchange, "Content-Length");
    if (file)
        file->is_open =
            length ? pt_upload_open(&file->upload, exchange->subpath, strtoull(length, NULL, 10),
                                    &file->error)
                   : PT_REFUSE(&file->error, PT_CAUSE_REQUEST, "an upload needs a Content-Length");
}

static json_t *install(pt_call *call) {
    receiving *file = call->exchange->sink.context;
    if (!file)
        return NULL;
    bool installed = file->is_open && pt_upload_install(&file->upload, &file->error);
    stop_receiving(file);
    if (installed)
        return json_pack("{ss}", "name", file->upload.staging.model.name);
    *call->error = file->error;
    return NULL;
}

// The work is a copy of the body, whose token is kept no longer than it is needed.
static json_t *run_download(void *body, pt_task *task, pt_runner *runner,
                            const pt_progress *progress, pt_error *error) {
    (void)task, (void)runner;
    pt_span token = pt_json_span_at(body, "token");
    pt_pull_request request = {.source = pt_json_text_at(body, "source"),
                               .token = token.size ? token.data : NULL};
    pt_arrival arrival;
    bool pulled = pt_pull(&request, progress, &arrival, error);
    json_object_del(body, "token");
    if (!pulled)
        return NULL;
    return pt_json_made(json_pack("{so sb}", "name", pt_json_text(arrival.model.name), "was_there",
                                  arrival.was_there),
                        error);
}

static void release_body(void *body) {
    json_decref(body);
}

static json_t *start_download(pt_call *call) {
    static const pt_task_kind kind = {"download", PT_TASK_BESIDE, run_download,
                                      .release = release_body};
    pt_field source = pt_field_member(&call->body, "source");
    pt_field token = pt_field_member(&call->body, "token");
    const char *text;
    if (!pt_field_name(&source, &text) || (token.value && !pt_field_expect(&token, JSON_STRING)))
        return NULL;
    json_t *work = json_deep_copy(call->body.value);
    return work ? pt_tasks_start(&call->console->tasks, &kind,
                                 json_pack("{s{ss}}", "request", "source", text), work, call->error)
                : NULL;
}

const pt_console_route pt_model_routes[] = {
    {"GET", "/api/models", .handle = list},
    {"GET", "/api/models/*", .handle = show},
    {"PATCH", "/api/models/*", .handle = change, .members = "default, context, backend"},
    {"DELETE", "/api/models/*", .handle = delete_model},
    {"PUT", "/api/models/*", .handle = install, .max_bytes = SIZE_MAX / 4, .expect = expect_file},
    {"POST", "/api/downloads", .handle = start_download, .members = "source, token"},
    {0},
};
