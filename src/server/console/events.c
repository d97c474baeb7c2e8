// The one stream that tells a page of tasks and of the log.
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/numbers.h"
#include "server/console/call.h"

enum { PAUSE_MICROSECONDS = 50000, PAUSES_FOR_PROGRESS = 8 };

typedef struct stream {
    pt_console *console;
    pt_exchange *exchange;
    pt_event_source source;
    pt_bell_listener listener;
    json_t *seen_tasks;
    size_t seen_lines;
    pt_buffer update;
    size_t sent; // Of the update.
} stream;

static void write_update(stream *page) {
    pt_buffer *update = &page->update;
    pt_buffer_free(update);
    page->sent = 0;
    eventfd_read(page->listener.descriptor, &(eventfd_t){0});
    pt_buffer_add_text(update, "data: {");
    pt_tasks_write_news(&page->console->tasks, page->seen_tasks, update);
    pt_buffer_add_text(update, ",\"log\":");
    pt_add_answer_json(update, pt_log_since(&page->console->log, &page->seen_lines));
    pt_buffer_add_text(update, "}\n\n");
}

// The page shares the processor with the model, and each update that it draws is taken from decode.
static void gather_news(stream *page) {
    int pauses = 0;
    do
        usleep(PAUSE_MICROSECONDS);
    while (++pauses < PAUSES_FOR_PROGRESS &&
           pt_tasks_only_go_on(&page->console->tasks, page->seen_tasks));
}

static size_t read_updates(void *context, char *bytes, size_t room) {
    stream *page = context;
    if (page->sent == page->update.size) {
        gather_news(page);
        if (!pt_exchange_wait(page->exchange, page->listener.descriptor))
            return 0;
        write_update(page);
    }
    if (page->update.failed)
        return 0;
    size_t size = pt_min(room, page->update.size - page->sent);
    memcpy(bytes, page->update.data + page->sent, size);
    page->sent += size;
    return size;
}

static void close_stream(void *context) {
    stream *page = context;
    pt_bell_leave(&page->console->bell, &page->listener);
    json_decref(page->seen_tasks);
    pt_buffer_free(&page->update);
    free(page);
}

static json_t *open_stream(pt_call *call) {
    stream *page = pt_allocate(1, sizeof *page, call->error);
    if (!page || !pt_bell_join(&call->console->bell, &page->listener, call->error)) {
        free(page);
        return NULL;
    }
    page->console = call->console;
    page->exchange = call->exchange;
    page->source = (pt_event_source){read_updates, close_stream, page};
    page->seen_tasks = json_object();
    write_update(page);
    pt_exchange_stream(call->exchange, &page->source);
    return NULL;
}

static json_t *show(pt_call *call) {
    return pt_tasks_get(&call->console->tasks, call->id, call->error);
}

static json_t *cancel(pt_call *call) {
    return pt_call_done(pt_tasks_cancel(&call->console->tasks, call->id, call->error));
}

const pt_console_route pt_event_routes[] = {
    {"GET", "/api/events", .handle = open_stream},
    {"GET", "/api/tasks/*", .handle = show, .has_id = true},
    {"POST", "/api/tasks/*/cancel", .handle = cancel, .has_id = true},
    {0},
};
