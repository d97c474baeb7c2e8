#include "server/console/log.h"

#include <stdarg.h>
#include <time.h>

#include "base/numbers.h"

static void add_and_pass_on(void *context, const char *line) {
    pt_log *log = context;
    pt_log_add(log, "%s", line);
    pt_note(log->outer, "%s", line);
}

void pt_log_init(pt_log *log, const pt_notes *outer, pt_bell *bell) {
    *log =
        (pt_log){{add_and_pass_on, log}, outer, bell, PTHREAD_MUTEX_INITIALIZER, json_array(), 0};
}

void pt_log_free(pt_log *log) {
    json_decref(log->lines);
}

void pt_log_add(pt_log *log, const char *format, ...) {
    char text[sizeof((pt_error *)0)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_t *line = json_pack("{sI so}", "time", (json_int_t)time(NULL), "text", pt_json_text(text));
    pthread_mutex_lock(&log->lock);
    log->count += json_array_append_new(log->lines, line) == 0;
    if (json_array_size(log->lines) > PT_LOG_LINES)
        json_array_remove(log->lines, 0);
    pthread_mutex_unlock(&log->lock);
    pt_bell_ring(log->bell);
}

json_t *pt_log_since(pt_log *log, size_t *seen) {
    json_t *lines = json_array();
    pthread_mutex_lock(&log->lock);
    size_t kept = json_array_size(log->lines);
    for (size_t i = kept - pt_min(kept, log->count - *seen); i < kept; i++)
        json_array_append_new(lines, json_deep_copy(json_array_get(log->lines, i)));
    *seen = log->count;
    pthread_mutex_unlock(&log->lock);
    return lines;
}
