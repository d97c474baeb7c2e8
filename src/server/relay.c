#include "server/relay.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/numbers.h"

struct pt_relay {
    pt_relayed_work work;
    pt_job job;
    int news; // Readable when the worker has written or finished.
    atomic_bool cancelled;

    pthread_mutex_t lock; // Over these two.
    pt_buffer written;
    bool finished;

    // The worker's, until it has finished.
    bool failed;
    pt_error error;

    // The connection's.
    pt_exchange *exchange;
    pt_worker *worker; // NULL unless it holds the job.
    pt_event_source source;
    pt_buffer taken;
    size_t sent; // Of the taken bytes.
};

static void add_event(pt_buffer *events, pt_span line) {
    pt_buffer_add_text(events, "data: ");
    pt_buffer_add(events, line);
    pt_buffer_add_text(events, "\n\n");
}

static void post(pt_relay *relay, pt_span line, bool is_whole) {
    pthread_mutex_lock(&relay->lock);
    relay->written.failed |= !is_whole;
    if (relay->work.streamed)
        add_event(&relay->written, line);
    else
        pt_buffer_add(&relay->written, line);
    pthread_mutex_unlock(&relay->lock);
    eventfd_write(relay->news, 1);
}

void pt_relay_send(pt_relay *relay, json_t *value) {
    pt_buffer line = {0};
    pt_add_answer_json(&line, value);
    post(relay, pt_buffer_span(&line), !line.failed);
    pt_buffer_free(&line);
}

void pt_relay_send_line(pt_relay *relay, const char *line) {
    post(relay, pt_span_of(line), true);
}

static bool is_wanted(void *context, const char *task, double fraction) {
    (void)task;
    (void)fraction;
    pt_relay *relay = context;
    return !relay->cancelled;
}

static void run(void *context, pt_runner *runner) {
    pt_relay *relay = context;
    relay->failed = !relay->work.run(relay->work.context, runner, relay,
                                     &(pt_progress){is_wanted, relay}, &relay->error);
    pthread_mutex_lock(&relay->lock);
    relay->finished = true;
    pthread_mutex_unlock(&relay->lock);
    eventfd_write(relay->news, 1);
}

// After this the whole relay is the connection's.
static void take_back_job(pt_relay *relay) {
    relay->cancelled = true;
    if (relay->worker)
        pt_worker_withdraw(relay->worker, &relay->job);
    relay->worker = NULL;
}

// Waits for more bytes to take, or for the end of the work.
static void take(pt_relay *relay) {
    pt_buffer_free(&relay->taken);
    relay->sent = 0;
    while (relay->worker && relay->taken.size == 0) {
        bool wanted = pt_exchange_wait(relay->exchange, relay->news);
        eventfd_read(relay->news, &(eventfd_t){0});
        pthread_mutex_lock(&relay->lock);
        bool finished = relay->finished;
        if (finished || relay->work.streamed) {
            relay->taken = relay->written;
            relay->written = (pt_buffer){0};
        }
        pthread_mutex_unlock(&relay->lock);
        if (finished || !wanted || relay->taken.failed)
            take_back_job(relay);
        if (!pt_buffer_check(&relay->taken, &relay->error)) {
            pt_buffer_free(&relay->taken);
            relay->failed = true;
        } else if (!wanted && !finished) {
            relay->failed = relay->error.cancelled = true;
        }
    }
}

static size_t read_events(void *context, char *bytes, size_t room) {
    pt_relay *relay = context;
    if (relay->sent == relay->taken.size)
        take(relay);
    if (relay->taken.size == 0 && relay->failed) {
        pt_buffer line = {0};
        pt_add_answer_json(&line, pt_failure_json(pt_failure_of(&relay->error)));
        add_event(&relay->taken, pt_buffer_span(&line));
        pt_buffer_free(&line);
        relay->failed = false;
    }
    size_t size = pt_min(room, relay->taken.size - relay->sent);
    memcpy(bytes, pt_buffer_span(&relay->taken).data + relay->sent, size);
    relay->sent += size;
    return size;
}

static void close_relay(void *context) {
    pt_relay *relay = context;
    take_back_job(relay);
    relay->work.release(relay->work.context);
    pt_buffer_free(&relay->written);
    pt_buffer_free(&relay->taken);
    pthread_mutex_destroy(&relay->lock);
    close(relay->news);
    free(relay);
}

void pt_relay_answer(pt_exchange *exchange, pt_worker *worker, pt_relayed_work work) {
    pt_error error;
    pt_relay *relay = pt_allocate(1, sizeof *relay, &error);
    if (!relay) {
        work.release(work.context);
        pt_exchange_fail(exchange, pt_failure_of(&error));
        return;
    }
    *relay = (pt_relay){.work = work,
                        .job = {.run = run, .context = relay},
                        .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .exchange = exchange,
                        .source = {read_events, close_relay, relay}};
    if ((relay->news >= 0 || PT_FAIL_ERRNO(&relay->error, "cannot queue the request")) &&
        pt_worker_submit(worker, &relay->job, &relay->error))
        relay->worker = worker;
    else
        relay->failed = true;
    take(relay);
    if (work.streamed && relay->taken.size) {
        pt_exchange_stream(exchange, &relay->source);
        return;
    }
    if (relay->failed)
        pt_exchange_fail(exchange, pt_failure_of(&relay->error));
    else
        pt_exchange_answer(exchange, 200, PT_JSON_TYPE, pt_buffer_span(&relay->taken));
    close_relay(relay);
}
