#include "server/app/app.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/shell.h"
#include "base/thread.h"
#include "server/app/inbox.h"

enum { STACK_BYTES = 1 << 20, INBOX_MILLISECONDS = 1000, PAUSE_MICROSECONDS = 100000 };

// Levels of Android's onTrimMemory. Those between these two only say that the app is hidden.
enum { RUNNING_LOW = 10, UI_HIDDEN = 20, MODERATE = 60 };

typedef enum work { IDLE, BUSY, MEASURING } work;

struct pt_app {
    pt_console *console;
    pt_inbox inbox;
    pt_bell_listener listener;
    pthread_t watcher;
    atomic_bool stopping;
};

static void heed(void *context, const json_t *news) {
    pt_console *console = context;
    double level = pt_json_number_at(news, "level");
    if (!pt_span_is(pt_json_span_at(news, "type"), "trim") || level < RUNNING_LOW ||
        (level >= UI_HIDDEN && level < MODERATE))
        return;
    pt_note(&console->log.notes, "Android is short of memory, so no model is kept loaded");
    pt_worker_unload_soon(console->tasks.worker);
}

static work find_work(pt_tasks *tasks) {
    if (pt_tasks_run_in(tasks, PT_TASK_MEASURES))
        return MEASURING;
    // A request to /v1 is a job and no task.
    return pt_tasks_run_in(tasks, PT_TASK_BESIDE) || pt_tasks_run_in(tasks, PT_TASK_ON_WORKER) ||
                   pt_worker_runs_another(tasks->worker, NULL)
               ? BUSY
               : IDLE;
}

// The bell rings for every token, so each look is followed by a pause.
static void *watch(void *context) {
    static const char *const names[] = {"idle", "busy", "measuring"};
    pt_app *app = context;
    struct pollfd bell = {.fd = app->listener.descriptor, .events = POLLIN};
    for (work told = IDLE; !app->stopping; usleep(PAUSE_MICROSECONDS)) {
        poll(&bell, 1, INBOX_MILLISECONDS);
        eventfd_read(bell.fd, &(eventfd_t){0});
        work now = find_work(&app->console->tasks);
        if (now != told)
            pt_shell_tell(json_pack("{ss ss}", "type", "work", "work", names[now]));
        told = now;
        if (now == IDLE && !app->stopping)
            pt_inbox_check(&app->inbox);
    }
    return NULL;
}

static bool announce(const pt_access *access, pt_error *error) {
    pt_buffer link = {0};
    pt_access_link(access, &link);
    bool made = pt_buffer_check(&link, error);
    if (made)
        pt_shell_tell(json_pack("{ss ss ss ss}", "type", "ready", "link", link.data, "origin",
                                access->own_url, "key", access->key.text));
    pt_buffer_free(&link);
    return made;
}

pt_app *pt_app_start(pt_console *console, const pt_access *access, const char *inbox,
                     pt_error *error) {
    pt_app *app = pt_allocate(1, sizeof *app, error);
    if (!app)
        return NULL;
    app->console = console;
    app->inbox = (pt_inbox){.folder = inbox, .console = console};
    if (pt_bell_join(&console->bell, &app->listener, error)) {
        if (announce(access, error) &&
            pt_thread_start(&app->watcher, STACK_BYTES, watch, app, error)) {
            pt_shell_listen(heed, console);
            return app;
        }
        pt_bell_leave(&console->bell, &app->listener);
    }
    free(app);
    return NULL;
}

void pt_app_stop(pt_app *app) {
    if (!app)
        return;
    pt_shell_listen(NULL, NULL);
    app->stopping = true;
    pt_bell_ring(&app->console->bell);
    pthread_join(app->watcher, NULL);
    pt_bell_leave(&app->console->bell, &app->listener);
    pt_inbox_free(&app->inbox);
    free(app);
}
