#include "base/shell.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum { STACK_BYTES = 1 << 20, PIECE_BYTES = 1 << 16, MAX_PART_BYTES = 1 << 20 };

static const double poll_seconds = 0.025;
static const double reading_seconds = 2;

typedef struct pending {
    json_int_t id;
    json_t *answer;
    pt_buffer *bytes;
    struct pending *next;
} pending;

static struct {
    atomic_bool is_open;
    int input;
    int output;
    void (*on_end)(void);
    pthread_mutex_t writing;

    pthread_mutex_t lock; // Over the rest.
    pthread_cond_t changed;
    pending *questions;
    json_int_t last_id;
    bool has_ended;
    pt_shell_listener *listener;
    void *context;
} shell = {.writing = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

// Not stdio, since musl's exit waits for a stream that a thread is reading.
static bool read_more(pt_buffer *unread) {
    char piece[PIECE_BYTES];
    ssize_t size = read(shell.input, piece, sizeof piece);
    if (size > 0)
        pt_buffer_add(unread, (pt_span){piece, (size_t)size});
    return size > 0 && !unread->failed;
}

// An answer that nobody waits for any longer is dropped.
static void deliver(json_t *message, pt_span bytes) {
    const json_t *id = json_object_get(message, "id");
    pthread_mutex_lock(&shell.lock);
    if (!id && shell.listener)
        shell.listener(shell.context, message);
    for (pending *question = shell.questions; question; question = question->next) {
        if (question->id != json_integer_value(id) || question->answer)
            continue;
        question->answer = json_incref(message);
        if (question->bytes)
            pt_buffer_add(question->bytes, bytes);
    }
    pthread_cond_broadcast(&shell.changed);
    pthread_mutex_unlock(&shell.lock);
}

// False at the end of the input, and for what is no message: the next one could not be found.
static bool read_message(pt_buffer *unread) {
    const char *end;
    while (!(end = pt_span_find(pt_buffer_span(unread), pt_span_of("\n"))))
        if (unread->size > MAX_PART_BYTES || !read_more(unread))
            return false;
    size_t line = (size_t)(end - unread->data) + 1;
    json_t *message = json_loadb(unread->data, line, JSON_ALLOW_NUL, NULL);
    const json_t *announced = json_object_get(message, "size");
    size_t size = 0;
    bool is_whole = json_is_object(message) &&
                    (!announced || pt_json_index(announced, MAX_PART_BYTES + 1, &size));
    while (is_whole && unread->size < line + size)
        is_whole = read_more(unread);
    if (is_whole) {
        deliver(message, (pt_span){unread->data + line, size});
        pt_buffer_drop(unread, line + size);
    }
    json_decref(message);
    return is_whole;
}

static void *read_messages(void *unused) {
    pt_buffer unread = {0};
    while (read_message(&unread))
        continue;
    pt_buffer_free(&unread);
    pthread_mutex_lock(&shell.lock);
    shell.has_ended = true;
    pthread_cond_broadcast(&shell.changed);
    pthread_mutex_unlock(&shell.lock);
    shell.on_end();
    return unused;
}

bool pt_shell_open(int input, int output, void (*on_end)(void), pt_error *error) {
    shell.input = input;
    shell.output = output;
    shell.on_end = on_end;
    pt_condition_init(&shell.changed);
    pthread_t reader;
    if (!pt_thread_start(&reader, STACK_BYTES, read_messages, NULL, error))
        return false;
    pthread_detach(reader);
    shell.is_open = true;
    return true;
}

bool pt_shell_is_open(void) {
    return shell.is_open;
}

void pt_shell_listen(pt_shell_listener *listener, void *context) {
    pthread_mutex_lock(&shell.lock);
    shell.listener = listener;
    shell.context = context;
    pthread_mutex_unlock(&shell.lock);
}

// A write fails only when the shell has gone, which the reader finds out too.
void pt_shell_tell(json_t *message) {
    pt_buffer line = {0};
    pt_json_write(&line, message, JSON_COMPACT);
    pt_buffer_add_text(&line, "\n");
    json_decref(message);
    pthread_mutex_lock(&shell.writing);
    for (size_t done = 0; !line.failed && done < line.size;) {
        ssize_t written = write(shell.output, line.data + done, line.size - done);
        if (written < 0 && errno != EINTR)
            break;
        done += written > 0 ? (size_t)written : 0;
    }
    pthread_mutex_unlock(&shell.writing);
    pt_buffer_free(&line);
}

// With the lock held, but for the reports.
static bool await(const pending *question, pt_shell_wait wait, pt_error *error) {
    for (double deadline = pt_now() + wait.seconds; !question->answer;) {
        if (shell.has_ended)
            return PT_FAIL(error, "the app has closed");
        if (pt_now() >= deadline)
            return PT_FAIL(error, "nothing came for %.0f seconds", wait.seconds);
        pt_condition_wait_until(&shell.changed, &shell.lock, pt_now() + poll_seconds);
        pthread_mutex_unlock(&shell.lock);
        bool goes_on = pt_progress_report(wait.progress, "waiting for an answer", 0, error);
        pthread_mutex_lock(&shell.lock);
        if (!goes_on)
            return false;
    }
    const char *failure = pt_json_text_at(question->answer, "error");
    return (!failure || PT_FAIL(error, "%s", failure)) &&
           (!wait.bytes || pt_buffer_check(wait.bytes, error));
}

json_t *pt_shell_ask(json_t *question, pt_shell_wait wait, pt_error *error) {
    if (!pt_json_made(question, error))
        return NULL;
    pthread_mutex_lock(&shell.lock);
    pending ours = {.id = ++shell.last_id, .bytes = wait.bytes, .next = shell.questions};
    shell.questions = &ours;
    pthread_mutex_unlock(&shell.lock);

    json_object_set_new(question, "id", json_integer(ours.id));
    pt_shell_tell(question);

    pthread_mutex_lock(&shell.lock);
    bool answered = await(&ours, wait, error);
    pending **link = &shell.questions;
    while (*link != &ours)
        link = &(*link)->next;
    *link = ours.next;
    pthread_mutex_unlock(&shell.lock);
    if (answered)
        return ours.answer;
    json_decref(ours.answer);
    return NULL;
}

json_t *pt_shell_read(const char *type) {
    return shell.is_open ? pt_shell_ask(json_pack("{ss}", "type", type),
                                        (pt_shell_wait){.seconds = reading_seconds}, &(pt_error){0})
                         : NULL;
}
