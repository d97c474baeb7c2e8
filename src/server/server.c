#include "server/server.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/shell.h"
#include "server/app/app.h"
#include "server/completion.h"
#include "server/console/console.h"

enum { MAX_REQUEST_BYTES = 4 << 20 };

struct pt_server {
    pt_network *network;
    pt_access access; // As it was at the start.
    pt_service service;
    pt_console console;
    pt_buffer routes; // Of pt_route.
    pt_app *app;      // NULL outside the Android app.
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

static void ring(void *bell) {
    pt_bell_ring(bell);
}

static bool start_service(pt_server *server, const pt_server_options *options,
                          const pt_progress *progress, pt_error *error) {
    pt_service *service = &server->service;
    pt_worker_options logged = options->worker;
    logged.runner.notes = &server->console.log.notes;
    logged.on_turn = pt_shell_is_open() ? ring : NULL;
    logged.context = &server->console.bell;
    service->no_speculation = options->no_speculation;
    service->worker = pt_worker_start(&logged, error);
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

static bool serve(pt_server *server, const pt_server_options *options, pt_guard guard,
                  pt_error *error) {
    pt_console *console = &server->console;
    console->network = server->network;
    console->tasks.worker = server->service.worker;
    console->overrides = options->worker.runner.overrides;
    console->no_speculation = options->no_speculation;
    pt_buffer *all = &server->routes;
    pt_buffer_add(all, (pt_span){(const char *)routes, sizeof routes});
    pt_console_add_routes(console, all);
    pt_site site = {(const void *)all->data, all->size / sizeof *routes, &server->service, guard};
    if (!pt_buffer_check(all, error) ||
        !pt_network_serve(server->network, &site, &console->log.notes, error))
        return false;
    if (!pt_shell_is_open())
        return true;
    server->app = pt_app_start(console, &server->access, options->inbox, error);
    return server->app != NULL;
}

pt_server *pt_server_start(const pt_server_options *options, const pt_progress *progress,
                           pt_error *error) {
    pt_server *server = pt_allocate(1, sizeof *server, error);
    if (!server)
        return NULL;
    pt_console_init(&server->console, options->worker.runner.notes);
    pt_guard guard = {server->access.key.text, options->hosts, options->origins};
    // The port comes first, so that one that is taken fails before the model loads.
    if (pt_guard_check(&guard, error))
        server->network = pt_network_open(&options->access, &server->access, error);
    if (server->network && start_service(server, options, progress, error) &&
        serve(server, options, guard, error))
        return server;
    pt_server_stop(server);
    return NULL;
}

const pt_access *pt_server_access(const pt_server *server) {
    return &server->access;
}

void pt_server_stop(pt_server *server) {
    pt_app_stop(server->app);
    pt_network_close(server->network);
    pt_tasks_end(&server->console.tasks);
    if (server->service.worker)
        pt_worker_stop(server->service.worker);
    pt_console_free(&server->console);
    pt_buffer_free(&server->routes);
    free(server);
}
