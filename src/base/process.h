// Running other programs, none of which outlives us.
#pragma once

#include <sys/types.h>

#include "base/progress.h"

// The lists end in NULL. The program gets no shell and no input.
typedef struct pt_launch {
    const char *const *arguments; // The first is found on the PATH.
    const char *folder;           // NULL, or its working folder.
    const char *const *hidden;    // NULL, or the starts of the variables that it does not inherit.
    const char *const *added;     // NULL, or variables as NAME=VALUE, whose names must be hidden.
} pt_launch;

typedef struct pt_process_result {
    int status;   // The exit status, or 128 plus the signal that ended it.
    char *output; // Its standard output and standard error together, with a NUL. Free it.
} pt_process_result;

// Runs it to its end, or kills it when the work is cancelled. A failing status is no error.
bool pt_process_launch(const pt_launch *launch, const pt_progress *progress,
                       pt_process_result *result, pt_error *error);

static inline bool pt_process_run(const char *const *arguments, const pt_progress *progress,
                                  pt_process_result *result, pt_error *error) {
    return pt_process_launch(&(pt_launch){.arguments = arguments}, progress, result, error);
}

// Fails with `name`, `problem`, the status and the last line of the output.
bool pt_process_fail(const pt_process_result *result, const char *name, const char *problem,
                     pt_error *error);

// A program that keeps running, whichever of our threads come and go.
typedef struct pt_child pt_child;

pt_child *pt_child_start(const pt_launch *launch, pt_error *error);
void pt_child_stop(pt_child *child);

pid_t pt_child_id(const pt_child *child);

// Its status as in pt_process_result, or -1 while it runs.
int pt_child_status(const pt_child *child);

// Takes what it has written, if anything, without waiting. It stalls unless this is called often.
size_t pt_child_read(pt_child *child, char *bytes, size_t room);
