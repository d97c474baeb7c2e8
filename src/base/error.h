// Library code never prints or exits. A function that can fail takes a pt_error last, and returns
// false or NULL after filling it with one line that names the thing, the value and the rule.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Whose fault a failure is, for a front end that answers each in its own way.
typedef enum pt_cause {
    PT_CAUSE_SYSTEM, // Not the request's.
    PT_CAUSE_REQUEST,
    PT_CAUSE_NOT_FOUND,
    PT_CAUSE_TOO_LONG, // For the context.
    PT_CAUSE_BUSY,
    PT_CAUSE_UNSUPPORTED, // The model may be sound, but the native engine lacks something of it.
    PT_CAUSE_DISK_FULL,
    PT_CAUSE_TOO_BIG, // For memory.
} pt_cause;

typedef struct pt_error {
    bool cancelled; // The caller asked to stop; nothing went wrong.
    pt_cause cause;
    char message[1024];
} pt_error;

#define PT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Turns control characters, those beyond ASCII too, into '?'.
void pt_mask_controls(char *text);

// Control characters in the message become '?', since names in it often come from a file.
PT_PRINTF(2) void pt_error_set(pt_error *error, const char *format, ...);

// The same, followed by ": " and the description of errno.
PT_PRINTF(2) void pt_error_set_errno(pt_error *error, const char *format, ...);

// Puts "context: " before the message.
PT_PRINTF(2) void pt_error_prefix(pt_error *error, const char *format, ...);

// Expressions that are always false, for `return PT_FAIL(error, ...)`.
#define PT_FAIL(...) (pt_error_set(__VA_ARGS__), false)
#define PT_FAIL_ERRNO(...) (pt_error_set_errno(__VA_ARGS__), false)

// PT_FAIL with a cause other than the system. `error` is evaluated twice.
#define PT_REFUSE(error, why, ...) (pt_error_set(error, __VA_ARGS__), (error)->cause = (why), false)

// calloc that reports its failure. Zero items give a valid pointer.
void *pt_allocate(size_t count, size_t size, pt_error *error);
