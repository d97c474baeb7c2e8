// The link to the Android app's shell, which supplies what a static program cannot reach.
// docs/android-app.md describes the messages. A process has one link at most, for all its life, and
// any thread may use it.
#pragma once

#include "base/json.h"
#include "base/progress.h"

// `on_end` is called on the link's thread when the shell has gone. Ignore SIGPIPE first.
bool pt_shell_open(int input, int output, void (*on_end)(void), pt_error *error);

// Whether this process runs in the app. It stays true after the shell has gone.
bool pt_shell_is_open(void);

// For what the shell says unasked, on the link's thread, so it must not ask the shell anything.
// Once this has returned, the listener before it is no longer called. It may be NULL.
typedef void pt_shell_listener(void *context, const json_t *news);
void pt_shell_listen(pt_shell_listener *listener, void *context);

// Takes over the message.
void pt_shell_tell(json_t *message);

typedef struct pt_shell_wait {
    double seconds;
    const pt_progress *progress; // Or NULL.
    pt_buffer *bytes;            // NULL, or where the bytes that follow the answer are added.
} pt_shell_wait;

// Takes over the question. An answer with an "error" is a failure.
json_t *pt_shell_ask(json_t *question, pt_shell_wait wait, pt_error *error);

// The answer to a question that is only its type. NULL outside the app, or if none comes soon.
json_t *pt_shell_read(const char *type);
