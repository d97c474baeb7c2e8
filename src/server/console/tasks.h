// Long work that belongs to the server and not to a connection. A task keeps all its events, so a
// page that comes later sees what one saw that was there.
#pragma once

#include "base/buffer.h"
#include "chat/worker.h"
#include "server/console/bell.h"

typedef struct pt_task pt_task;

typedef enum pt_task_place {
    PT_TASK_BESIDE, // On a thread of its own, with no runner.
    PT_TASK_ON_WORKER,
    PT_TASK_MEASURES, // On the worker, with the model unloaded.
} pt_task_place;

typedef struct pt_task_kind {
    const char *name;
    pt_task_place place;
    // Gives the result, or NULL.
    json_t *(*run)(void *work, pt_task *task, pt_runner *runner, const pt_progress *progress,
                   pt_error *error);
    void (*release)(void *work); // When the task is forgotten.
    // Optional, for work on the worker. It is called under the tasks' lock, once the task has its
    // place in the queue and before it can run. It may change `shown`, and give a first event.
    bool (*accept)(void *work, json_t *shown, json_t **event, pt_error *error);
    bool is_alone_in_chat; // A second one is refused until the first has ended.
} pt_task_kind;

typedef struct pt_tasks {
    pt_worker *worker;
    pt_bell *bell;
    pthread_mutex_t lock; // Over the rest, and over each task.
    pt_task *first;       // The oldest.
    int64_t last_id;
} pt_tasks;

// Takes over `work`, and `shown`: the task's own members, such as "request". Gives the task as
// JSON.
json_t *pt_tasks_start(pt_tasks *tasks, const pt_task_kind *kind, json_t *shown, void *work,
                       pt_error *error);

// The task with all its events so far.
json_t *pt_tasks_get(pt_tasks *tasks, int64_t id, pt_error *error);

// Whether one runs there, or waits to.
bool pt_tasks_run_in(pt_tasks *tasks, pt_task_place place);

bool pt_tasks_cancel(pt_tasks *tasks, int64_t id, pt_error *error);

// Visits the tasks of a kind that are done. The visitor may change their results.
typedef void pt_task_visitor(void *context, int64_t id, void *work, json_t *result);
void pt_tasks_revisit(pt_tasks *tasks, const pt_task_kind *kind, pt_task_visitor *visit,
                      void *context);

// These two cancel tasks, wait for their end and forget them: those whose "chat" is that, or all.
void pt_tasks_end_chat(pt_tasks *tasks, int64_t chat);
void pt_tasks_end(pt_tasks *tasks);

// Writes the members "tasks" and "ids" of an update. `seen` is an object that starts empty, and
// remembers what one reader has had.
void pt_tasks_write_news(pt_tasks *tasks, json_t *seen, pt_buffer *text);

// Whether a task runs, and none has come or changed its state since that reader's last update.
bool pt_tasks_only_go_on(pt_tasks *tasks, const json_t *seen);

// For a task's own run. Each takes over the value.
void pt_task_emit(pt_task *task, json_t *event);
void pt_task_show(pt_task *task, const char *member, json_t *value);
