#include "server/server.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "server/completion.h"
#include "server/http.h"

enum { MAX_REQUEST_BYTES = 4 << 20 };

struct pt_server {
    pt_access access;
    pt_service service;
    pt_http_server *http;
};

static void answer_health(void *service, pt_exchange *exchange) {
    (void)service;
    pt_exchange_answer_json(exchange, json_pack("{ss}", "status", "ok"));
}

static void answer_models(void *service, pt_exchange *exchange) {
    pt_answer_model_list(&((pt_service *)service)->chosen, exchange);
}

static void answer_model(void *service, pt_exchange *exchange) {
    pt_answer_model(&((pt_service *)service)->chosen, exchange);
}

static void answer_chat(void *service, pt_exchange *exchange) {
    pt_answer_completion(service, PT_OPENAI_CHAT, exchange);
}

static void answer_text(void *service, pt_exchange *exchange) {
    pt_answer_completion(service, PT_OPENAI_TEXT, exchange);
}

static const pt_route routes[] = {
    {"GET", "/health", .answer = answer_health, .needs_no_key = true},
    {"GET", "/v1/models", .answer = answer_models},
    {"GET", "/v1/models/*", .answer = answer_model},
    {"POST", "/v1/chat/completions", .answer = answer_chat, .max_body = MAX_REQUEST_BYTES},
    {"POST", "/v1/completions", .answer = answer_text, .max_body = MAX_REQUEST_BYTES},
};

typedef struct loading {
    const char *model;
    const pt_progress *progress;
    pt_error *error;
    bool ok;
} loading;

static void load(void *context, pt_runner *runner) {
    loading *task = context;
    task->ok = pt_runner_load(runner, task->model, task->progress, task->error) &&
               pt_runner_expect(runner, task->model, NULL, task->error);
}

static bool start_service(pt_service *service, const pt_server_options *options,
                          const pt_progress *progress, pt_error *error) {
    service->no_speculation = options->no_speculation;
    service->worker = pt_worker_start(&options->worker, error);
    if (!service->worker || !options->model)
        return service->worker;
    loading task = {service->chosen.source.text, progress, .error = error};
    pt_job job = {.run = load, .context = &task};
    if (!pt_served_model_choose(&service->chosen, options->model, progress, error) ||
        !pt_worker_submit(service->worker, &job, error))
        return false;
    pt_worker_collect(service->worker, &job);
    return task.ok;
}

pt_server *pt_server_start(const pt_server_options *options, const pt_progress *progress,
                           pt_error *error) {
    pt_server *server = pt_allocate(1, sizeof *server, error);
    if (!server)
        return NULL;
    // The port comes first, so that one that is taken fails before the model loads.
    int socket = pt_access_open(&server->access, &options->access, error);
    pt_site site = {routes, PT_COUNT(routes), &server->service,
                    (pt_guard){server->access.key.text, options->hosts, options->origins}};
    if (socket >= 0 && start_service(&server->service, options, progress, error))
        server->http = pt_http_server_start(socket, &site, error);
    if (server->http)
        return server;
    if (socket >= 0)
        close(socket);
    pt_server_stop(server);
    return NULL;
}

const pt_access *pt_server_access(const pt_server *server) {
    return &server->access;
}

void pt_server_stop(pt_server *server) {
    pt_http_server_stop(server->http);
    if (server->service.worker)
        pt_worker_stop(server->service.worker);
    free(server);
}
