#include "server/console/console.h"

#include "base/numbers.h"
#include "chat/builtin/conversation.h"
#include "server/console/call.h"
#include "server/console/page.h"

// JSON may take six bytes to spell one.
enum { MAX_JSON_BYTES = 6 * PT_MAX_MESSAGE_BYTES };

typedef struct binding {
    pt_console *console;
    const pt_console_route *route;
} binding;

void pt_console_init(pt_console *console, const pt_notes *notes) {
    *console = (pt_console){.bell.lock = PTHREAD_MUTEX_INITIALIZER,
                            .tasks = {.bell = &console->bell, .lock = PTHREAD_MUTEX_INITIALIZER}};
    pt_log_init(&console->log, notes, &console->bell);
}

void pt_console_free(pt_console *console) {
    pt_log_free(&console->log);
    pt_buffer_free(&console->bindings);
}

static void answer(void *context, pt_exchange *exchange) {
    const binding *bound = context;
    pt_call_answer(bound->console, bound->route, exchange);
}

void pt_console_add_routes(pt_console *console, pt_buffer *routes) {
    const pt_console_route *const lists[] = {pt_chat_routes,      pt_event_routes, pt_lab_routes,
                                             pt_measuring_routes, pt_model_routes, pt_reply_routes,
                                             pt_settings_routes};
    pt_buffer *bindings = &console->bindings;
    for (size_t i = 0; i < PT_COUNT(lists); i++)
        for (const pt_console_route *route = lists[i]; route->path; route++)
            pt_buffer_add(bindings,
                          (pt_span){(const char *)&(binding){console, route}, sizeof(binding)});
    routes->failed |= bindings->failed;
    for (size_t at = 0; at < bindings->size; at += sizeof(binding)) {
        binding *bound = (void *)(bindings->data + at);
        const pt_console_route *ours = bound->route;
        pt_route route = {ours->method,     ours->path,
                          answer,           ours->members ? MAX_JSON_BYTES : ours->max_bytes,
                          .context = bound, .expect = ours->expect};
        pt_buffer_add(routes, (pt_span){(const char *)&route, sizeof route});
    }
    pt_page_add_routes(routes);
}
