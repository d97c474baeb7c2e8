#include "engine/llamacpp/server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/http.h"
#include "engine/llamacpp/failure.h"
#include "engine/llamacpp/llamacpp.h"

#define FOLDER_PREFIX "llama-server-"

enum { KEPT_LOG_BYTES = 16384, NAP_MILLISECONDS = 5, DYING_NAPS = 400 };
enum { HTTP_OK = 200, HTTP_BAD_REQUEST = 400 };

void pt_llamacpp_remove_abandoned(const char *parent) {
    DIR *entries = opendir(parent);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (strncmp(entry->d_name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) != 0)
            continue;
        pid_t owner = (pid_t)strtol(entry->d_name + strlen(FOLDER_PREFIX), NULL, 10);
        pt_path path;
        if (owner > 0 && kill(owner, 0) != 0 && errno == ESRCH &&
            pt_path_format(&path, &(pt_error){0}, "%s/%s", parent, entry->d_name))
            pt_remove_folder(path.text);
    }
    closedir(entries);
}

static bool make_folder(pt_llama_server *server, const char *parent, pt_error *error) {
    pt_llamacpp_remove_abandoned(parent);
    pt_path folder;
    if (!pt_make_folders(parent, error) ||
        !pt_path_format(&folder, error, "%s/" FOLDER_PREFIX "%d-XXXXXX", parent, (int)getpid()))
        return false;
    if (!mkdtemp(folder.text))
        return PT_FAIL_ERRNO(error, "cannot make a folder in %s", parent);
    server->folder = folder;
    server->folder_handle = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return server->folder_handle >= 0 || PT_FAIL_ERRNO(error, "cannot open %s", folder.text);
}

void pt_llama_server_stop(pt_llama_server *server) {
    pt_child_stop(server->child);
    if (server->folder.text[0]) {
        close(server->folder_handle);
        pt_remove_folder(server->folder.text);
    }
    pt_buffer_free(&server->log);
    *server = (pt_llama_server){0};
}

bool pt_llama_server_runs(const pt_llama_server *server) {
    return server->child && pt_child_status(server->child) < 0;
}

// Most versions take --cpu-mask and then ignore it. A thread that starts later inherits its cores.
bool pt_llama_server_pin(pt_llama_server *server, const pt_cpu_set *cpus) {
    if (pt_cpu_set_equal(&server->cpus, cpus))
        return true;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pt_child_id(server->child));
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0)
            sched_setaffinity(thread, sizeof *cpus, (const cpu_set_t *)cpus);
    }
    closedir(threads);
    sched_getaffinity(pt_child_id(server->child), sizeof *cpus, (cpu_set_t *)&server->cpus);
    return pt_cpu_set_equal(&server->cpus, cpus);
}

// Returns whether there was more.
static bool read_log(pt_llama_server *server) {
    char bytes[65536];
    size_t size = pt_child_read(server->child, bytes, sizeof bytes);
    pt_buffer_add(&server->log, (pt_span){bytes, size});
    if (server->log.size > KEPT_LOG_BYTES)
        pt_buffer_drop(&server->log, server->log.size - KEPT_LOG_BYTES);
    return size > 0;
}

bool pt_llama_server_logged(pt_llama_server *server, const char *words) {
    read_log(server);
    return pt_span_find(pt_buffer_span(&server->log), pt_span_of(words)) != NULL;
}

typedef struct exchange {
    pt_llama_server *server;
    const pt_llama_request *request;
    const pt_progress *progress;
    double last_look;
    double quiet; // Seconds since the last sign of progress.
    bool hung;
    bool explained; // The failure is not just a broken connection.
    bool is_stream;
    bool complete; // The last event of a stream has come.
    pt_buffer unread;
} exchange;

static bool watch(void *context, const char *task, double fraction) {
    exchange *talk = context;
    double now = pt_now();
    // Time in which we were suspended, and perhaps it too, does not count.
    talk->quiet += fmin(now - talk->last_look, 1);
    talk->last_look = now;
    // A server that is loading may log each of our questions, which is no sign of progress.
    if (read_log(talk->server) && talk->request->body)
        talk->quiet = 0;
    talk->hung = talk->quiet > talk->request->patience;
    return !talk->hung && pt_progress_report(talk->progress, task, fraction, &(pt_error){0});
}

static bool take_event(exchange *talk, pt_span text, bool is_error, pt_error *error) {
    json_t *event = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    const json_t *failure = pt_json_member(event, "error");
    if (!failure && is_error)
        failure = event;
    bool taken = false;
    if (failure) {
        bool refused = pt_json_number_at(failure, "code") == HTTP_BAD_REQUEST;
        pt_error_set(error, "llama-server %s: %s", refused ? "refused the request" : "failed",
                     pt_json_span_at(failure, "message").data);
        error->cause = refused ? PT_CAUSE_REQUEST : PT_CAUSE_SYSTEM;
    } else if (!json_is_object(event)) {
        pt_error_set(error, "llama-server's answer is no JSON object: %.*s",
                     PT_SPAN_ARGUMENTS(text));
    } else {
        const pt_llama_request *request = talk->request;
        talk->complete = json_is_true(json_object_get(event, "stop"));
        taken = !request->on_event || request->on_event(request->context, event, error);
    }
    json_decref(event);
    talk->last_look = pt_now();
    talk->quiet = 0;
    talk->explained = !taken;
    return taken;
}

// Other lines are empty, or the pings of a server that may have hung.
static bool take_line(exchange *talk, pt_span line, pt_error *error) {
    const char *colon = memchr(line.data, ':', line.size);
    if (!colon)
        return true;
    pt_span field = {line.data, (size_t)(colon - line.data)};
    bool is_error = pt_span_is(field, "error");
    return !(is_error || pt_span_is(field, "data")) ||
           take_event(talk, (pt_span){colon + 1, line.size - field.size - 1}, is_error, error);
}

static bool on_body(void *context, const pt_http_head *head, pt_span bytes, pt_error *error) {
    exchange *talk = context;
    talk->is_stream = strstr(head->content_type, "text/event-stream") != NULL;
    if (!pt_http_collect(&talk->unread, head, bytes, error))
        return false;
    size_t done = 0;
    pt_span all = pt_buffer_span(&talk->unread);
    for (const char *end; talk->is_stream && (end = strchr(all.data + done, '\n'));) {
        pt_span line = {all.data + done, (size_t)(end - all.data) - done};
        if (!take_line(talk, line, error))
            return false;
        done += line.size + 1;
    }
    if (done)
        pt_buffer_drop(&talk->unread, done);
    return true;
}

static bool transfer(exchange *talk, pt_span json, long *status, pt_error *error) {
    // The folder's own path may be longer than a socket's 108 bytes.
    char socket[64];
    char url[64];
    snprintf(socket, sizeof socket, "/proc/self/fd/%d/" PT_SERVER_SOCKET,
             talk->server->folder_handle);
    snprintf(url, sizeof url, "http://localhost%s", talk->request->path);
    pt_http_request request = {.url = url,
                               .socket_path = socket,
                               .json = json,
                               .on_body = json.data ? on_body : NULL,
                               .context = talk};
    return pt_http_send(&request, &(pt_progress){watch, talk}, status, error);
}

// Puts what became of the server in the place of a broken connection's error.
static void explain(const exchange *talk, pt_error *error) {
    pt_llama_server *server = talk->server;
    if (talk->hung) {
        pt_llamacpp_hung(talk->request->patience, pt_buffer_span(&server->log), error);
        return;
    }
    if (talk->explained || error->cancelled)
        return;
    for (int i = 0; i < DYING_NAPS && pt_llama_server_runs(server); i++)
        poll(NULL, 0, NAP_MILLISECONDS);
    read_log(server);
    if (pt_llama_server_runs(server))
        pt_error_prefix(error, "llama-server broke off its answer");
    else
        pt_llamacpp_ended(pt_child_status(server->child), pt_buffer_span(&server->log), error);
}

static bool await(pt_llama_server *server, double seconds, const pt_progress *progress,
                  pt_error *error) {
    exchange talk = {.server = server,
                     .request = &(pt_llama_request){.path = "/health", .patience = seconds},
                     .progress = PT_SUBTASK(progress, "loading the model into llama.cpp", 0),
                     .last_look = pt_now()};
    for (;;) {
        long status = 0;
        bool answered = transfer(&talk, (pt_span){0}, &status, error);
        if (answered && status == HTTP_OK)
            return true;
        if (!answered && (error->cancelled || !pt_llama_server_runs(server))) {
            explain(&talk, error);
            return false;
        }
        poll(NULL, 0, 4 * NAP_MILLISECONDS);
    }
}

// By default a GNU OpenMP thread spins for milliseconds, often for one that needs its core. Beside
// busy programs, each token then takes seconds. NULL if the user has chosen.
static const char *brief_spinning(void) {
    return getenv("GOMP_SPINCOUNT") || getenv("OMP_WAIT_POLICY") ? NULL : "GOMP_SPINCOUNT=1000";
}

bool pt_llama_server_start(pt_llama_server *server, const char *const *arguments,
                           const char *parent, double seconds, const pt_progress *progress,
                           pt_error *error) {
    // The user's config.ini is out of its sight, and a crash starts no debugger.
    pt_launch launch = {.arguments = arguments,
                        .folder = server->folder.text,
                        .hidden = (const char *[]){PT_LLAMACPP_VARIABLES,
                                                   "XDG_CONFIG_HOME=", "GGML_NO_BACKTRACE=", NULL},
                        .added = (const char *[]){"XDG_CONFIG_HOME=/proc/self/cwd",
                                                  "GGML_NO_BACKTRACE=1", brief_spinning(), NULL}};
    if (make_folder(server, parent, error))
        server->child = pt_child_start(&launch, error);
    if (server->child && await(server, seconds, progress, error))
        return true;
    pt_llama_server_stop(server);
    return false;
}

bool pt_llama_server_send(pt_llama_server *server, const pt_llama_request *request,
                          const pt_progress *progress, pt_error *error) {
    read_log(server);
    pt_buffer_free(&server->log);
    exchange talk = {server, request, progress, .last_look = pt_now()};
    char *json = json_dumps(request->body, JSON_COMPACT);
    talk.explained = !json;
    long status = 0;
    bool sent = (json || PT_FAIL(error, "out of memory for a request to llama-server")) &&
                transfer(&talk, pt_span_of(json), &status, error) &&
                (talk.is_stream
                     ? talk.complete || PT_FAIL(error, "its last event is missing")
                     : take_event(&talk, pt_buffer_span(&talk.unread), status != HTTP_OK, error));
    if (!sent) {
        explain(&talk, error);
        if (!error->cancelled && error->cause != PT_CAUSE_REQUEST)
            pt_llama_server_stop(server);
    }
    free(json);
    json_decref(request->body);
    pt_buffer_free(&talk.unread);
    return sent;
}

bool pt_llama_keep_last(void *kept, json_t *event, pt_error *error) {
    (void)error;
    json_t **last = kept;
    json_decref(*last);
    *last = json_incref(event);
    return true;
}
