#include "server/console/tasks.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/thread.h"
#include "server/exchange.h"

enum { KEPT_OF_A_KIND = 8, MOST_BESIDE = 8, STACK_BYTES = 8 << 20 };

static const double least_step = 0.002; // Of a fraction, that is worth an update.

typedef enum state { WAITING, RUNNING, DONE, FAILED, CANCELLED } state;

struct pt_task {
    pt_tasks *tasks;
    const pt_task_kind *kind;
    int64_t id;
    void *work;
    pt_job job;
    pthread_t thread;
    atomic_bool cancelled;

    pt_task *next;
    state state;
    char step[256];
    double fraction;
    json_t *shown;
    pt_buffer events; // As JSON, each after a comma.
    int64_t version;
};

static bool has_ended(const pt_task *task) {
    return task->state > RUNNING;
}

// Ends a change that began with taking the lock.
static void publish(pt_task *task) {
    pt_tasks *tasks = task->tasks;
    task->version++;
    pthread_mutex_unlock(&tasks->lock);
    pt_bell_ring(tasks->bell);
}

static void add_event(pt_task *task, json_t *event) {
    pt_buffer_add_text(&task->events, ",");
    pt_add_answer_json(&task->events, event);
}

void pt_task_emit(pt_task *task, json_t *event) {
    pthread_mutex_lock(&task->tasks->lock);
    add_event(task, event);
    publish(task);
}

void pt_task_show(pt_task *task, const char *member, json_t *value) {
    pthread_mutex_lock(&task->tasks->lock);
    json_object_set_new(task->shown, member, value);
    publish(task);
}

// Only the task's own thread writes these two, so it can read them without the lock.
static bool report(void *context, const char *step, double fraction) {
    pt_task *task = context;
    if (strncmp(step, task->step, sizeof task->step - 1) != 0 ||
        fabs(fraction - task->fraction) >= least_step) {
        pthread_mutex_lock(&task->tasks->lock);
        snprintf(task->step, sizeof task->step, "%s", step);
        task->fraction = isfinite(fraction) ? fraction : 0;
        publish(task);
    }
    return !task->cancelled;
}

static void finish(pt_task *task, json_t *result, const pt_error *error) {
    pthread_mutex_lock(&task->tasks->lock);
    task->state = result ? DONE : error->cancelled ? CANCELLED : FAILED;
    json_object_set_new(task->shown, "result", result);
    if (task->state == FAILED)
        json_object_update_new(task->shown, pt_failure_json(pt_failure_of(error)));
    publish(task);
}

static void run(void *context, pt_runner *runner) {
    pt_task *task = context;
    pthread_mutex_lock(&task->tasks->lock);
    bool is_wanted = !task->cancelled;
    task->state = is_wanted ? RUNNING : CANCELLED;
    publish(task);
    if (!is_wanted)
        return;
    if (task->kind->place == PT_TASK_MEASURES)
        pt_runner_unload(runner);
    pt_error error = {0};
    finish(task, task->kind->run(task->work, task, runner, &(pt_progress){report, task}, &error),
           &error);
}

static void *run_beside(void *task) {
    run(task, NULL);
    return NULL;
}

static void free_task(pt_task *task) {
    task->kind->release(task->work);
    json_decref(task->shown);
    pt_buffer_free(&task->events);
    free(task);
}

typedef bool task_test(const pt_task *task, int64_t key);

// They are waited for without the lock, which their threads need.
static void forget(pt_tasks *tasks, task_test *is_unwanted, int64_t key) {
    pt_task *gone = NULL;
    pthread_mutex_lock(&tasks->lock);
    for (pt_task **link = &tasks->first; *link;) {
        pt_task *task = *link;
        if (!is_unwanted(task, key)) {
            link = &task->next;
            continue;
        }
        task->cancelled = true;
        *link = task->next;
        task->next = gone;
        gone = task;
    }
    pthread_mutex_unlock(&tasks->lock);
    for (pt_task *task; (task = gone);) {
        gone = task->next;
        if (task->kind->place == PT_TASK_BESIDE)
            pthread_join(task->thread, NULL);
        else
            pt_worker_withdraw(tasks->worker, &task->job);
        free_task(task);
    }
    pt_bell_ring(tasks->bell);
}

static bool is_old(const pt_task *task, int64_t kept) {
    int64_t newer = 0;
    for (const pt_task *other = task->next; other; other = other->next)
        newer += other->kind == task->kind && has_ended(other);
    return has_ended(task) && newer >= kept;
}

static int64_t chat_of(const pt_task *task) {
    return json_integer_value(json_object_get(task->shown, "chat"));
}

static bool is_of_chat(const pt_task *task, int64_t chat) {
    return chat_of(task) == chat;
}

static bool is_any(const pt_task *task, int64_t key) {
    (void)task, (void)key;
    return true;
}

void pt_tasks_end_chat(pt_tasks *tasks, int64_t chat) {
    forget(tasks, is_of_chat, chat);
}

void pt_tasks_end(pt_tasks *tasks) {
    forget(tasks, is_any, 0);
}

static const char *find_hindrance(const pt_task *task) {
    if (task->state != WAITING || task->kind->place == PT_TASK_BESIDE)
        return NULL;
    const pt_task *worst = NULL;
    for (const pt_task *ahead = task->tasks->first; ahead != task; ahead = ahead->next)
        if (!has_ended(ahead) && ahead->kind->place > (worst ? worst->kind->place : PT_TASK_BESIDE))
            worst = ahead;
    if (worst)
        return worst->kind->name;
    return pt_worker_runs_another(task->tasks->worker, &task->job) ? "api" : NULL;
}

static json_t *describe(const pt_task *task) {
    static const char *const states[] = {"waiting", "running", "done", "failed", "cancelled"};
    json_t *head =
        json_pack("{sI ss ss ss* so sf}", "id", (json_int_t)task->id, "kind", task->kind->name,
                  "state", states[task->state], "behind", find_hindrance(task), "step",
                  *task->step ? pt_json_text(task->step) : json_string(""), "fraction",
                  task->state == DONE ? 1 : task->fraction);
    json_object_update_new(head, json_deep_copy(task->shown));
    return head;
}

static bool check_alone(const pt_task *task, pt_error *error) {
    int64_t chat = task->kind->is_alone_in_chat ? chat_of(task) : 0;
    for (const pt_task *other = task->tasks->first; chat && other; other = other->next)
        if (other->kind == task->kind && is_of_chat(other, chat) && !has_ended(other))
            return PT_REFUSE(error, PT_CAUSE_REQUEST,
                             "chat %" PRId64 " has a %s under way; wait for it, or stop it", chat,
                             task->kind->name);
    return true;
}

static bool take_on(pt_task *task, pt_error *error) {
    json_t *event = NULL;
    bool accepted =
        !task->kind->accept || task->kind->accept(task->work, task->shown, &event, error);
    if (event)
        add_event(task, event);
    return accepted;
}

static bool launch(pt_task *task, pt_error *error) {
    if (task->kind->place != PT_TASK_BESIDE)
        return pt_worker_submit(task->tasks->worker, &task->job, error);
    int running = 0;
    for (const pt_task *other = task->tasks->first; other; other = other->next)
        running += other->kind == task->kind && !has_ended(other);
    if (running >= MOST_BESIDE)
        return PT_REFUSE(error, PT_CAUSE_BUSY, "at most %d %ss run at once", MOST_BESIDE,
                         task->kind->name);
    return pt_thread_start(&task->thread, STACK_BYTES, run_beside, task, error);
}

json_t *pt_tasks_start(pt_tasks *tasks, const pt_task_kind *kind, json_t *shown, void *work,
                       pt_error *error) {
    pt_task *task = pt_allocate(1, sizeof *task, error);
    if (!task) {
        kind->release(work);
        json_decref(shown);
        return NULL;
    }
    forget(tasks, is_old, KEPT_OF_A_KIND);
    pthread_mutex_lock(&tasks->lock);
    *task = (pt_task){tasks,         kind, ++tasks->last_id, work, {.run = run, .context = task},
                      .shown = shown};
    if (!pt_json_made(shown, error) || !check_alone(task, error) || !launch(task, error) ||
        !take_on(task, error)) {
        task->cancelled = true;
        pthread_mutex_unlock(&tasks->lock);
        pt_worker_withdraw(tasks->worker, &task->job);
        free_task(task);
        return NULL;
    }
    pt_task **link = &tasks->first;
    while (*link)
        link = &(*link)->next;
    *link = task;
    json_t *head = describe(task);
    publish(task);
    return pt_json_made(head, error);
}

// The lock is held after a success.
static pt_task *take(pt_tasks *tasks, int64_t id, pt_error *error) {
    pthread_mutex_lock(&tasks->lock);
    pt_task *task = tasks->first;
    while (task && task->id != id)
        task = task->next;
    if (!task) {
        pthread_mutex_unlock(&tasks->lock);
        (void)PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "there is no task %" PRId64, id);
    }
    return task;
}

bool pt_tasks_cancel(pt_tasks *tasks, int64_t id, pt_error *error) {
    pt_task *task = take(tasks, id, error);
    if (!task)
        return false;
    task->cancelled = true;
    if (task->state == WAITING)
        task->state = CANCELLED;
    publish(task);
    return true;
}

void pt_tasks_revisit(pt_tasks *tasks, const pt_task_kind *kind, pt_task_visitor *visit,
                      void *context) {
    pthread_mutex_lock(&tasks->lock);
    for (pt_task *task = tasks->first; task; task = task->next) {
        if (task->kind == kind && task->state == DONE) {
            visit(context, task->id, task->work, json_object_get(task->shown, "result"));
            task->version++;
        }
    }
    pthread_mutex_unlock(&tasks->lock);
    pt_bell_ring(tasks->bell);
}

// Its new events are spliced in as the text that they already are.
static void write_task(const pt_task *task, size_t sent, pt_buffer *text) {
    pt_add_answer_json(text, describe(task));
    text->failed |= task->events.failed;
    if (text->failed)
        return;
    pt_buffer_cut(text, text->size - 1);
    pt_buffer_add_text(text, ",\"events\":[");
    if (task->events.size > sent)
        pt_buffer_add(text, (pt_span){task->events.data + sent + 1, task->events.size - sent - 1});
    pt_buffer_add_text(text, "]}");
}

json_t *pt_tasks_get(pt_tasks *tasks, int64_t id, pt_error *error) {
    const pt_task *task = take(tasks, id, error);
    if (!task)
        return NULL;
    pt_buffer text = {0};
    write_task(task, 0, &text);
    pthread_mutex_unlock(&tasks->lock);
    json_t *whole = text.failed ? NULL : json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    pt_buffer_free(&text);
    return pt_json_made(whole, error);
}

bool pt_tasks_run_in(pt_tasks *tasks, pt_task_place place) {
    pthread_mutex_lock(&tasks->lock);
    const pt_task *task = tasks->first;
    while (task && (has_ended(task) || task->kind->place != place))
        task = task->next;
    pthread_mutex_unlock(&tasks->lock);
    return task != NULL;
}

typedef struct task_key {
    char text[24];
} task_key;

static task_key key_of(const pt_task *task) {
    task_key key;
    snprintf(key.text, sizeof key.text, "%" PRId64, task->id);
    return key;
}

bool pt_tasks_only_go_on(pt_tasks *tasks, const json_t *seen) {
    bool one_runs = false;
    bool one_moved = false;
    pthread_mutex_lock(&tasks->lock);
    for (const pt_task *task = tasks->first; task; task = task->next) {
        const json_t *had = json_object_get(seen, key_of(task).text);
        one_runs |= task->state == RUNNING;
        one_moved |= !had || pt_json_number_at(had, "state") != (double)task->state;
    }
    pthread_mutex_unlock(&tasks->lock);
    return one_runs && !one_moved;
}

void pt_tasks_write_news(pt_tasks *tasks, json_t *seen, pt_buffer *text) {
    json_t *before = json_copy(seen);
    json_t *ids = json_array();
    json_object_clear(seen);
    const char *separator = "";
    pt_buffer_add_text(text, "\"tasks\":[");
    pthread_mutex_lock(&tasks->lock);
    for (const pt_task *task = tasks->first; task; task = task->next) {
        task_key key = key_of(task);
        const json_t *had = json_object_get(before, key.text);
        // What a task waits behind changes with the others.
        if (task->state == WAITING || pt_json_number_at(had, "version") != (double)task->version) {
            pt_buffer_add_text(text, separator);
            write_task(task, (size_t)pt_json_number_at(had, "sent"), text);
            separator = ",";
        }
        text->failed |= json_object_set_new(seen, key.text,
                                            json_pack("{si sI sI}", "state", (int)task->state,
                                                      "version", (json_int_t)task->version, "sent",
                                                      (json_int_t)task->events.size)) != 0;
        json_array_append_new(ids, json_integer(task->id));
    }
    pthread_mutex_unlock(&tasks->lock);
    pt_buffer_add_text(text, "],\"ids\":");
    pt_add_answer_json(text, ids);
    json_decref(before);
}
