// Library code never prints or exits. A function that can fail takes a pt_error last, and returns
// false or NULL after filling it with one line that names the thing, the value and the rule.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct pt_error {
    bool cancelled; // The caller asked to stop; nothing went wrong.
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

// calloc that reports its failure. Zero items give a valid pointer.
void *pt_allocate(size_t count, size_t size, pt_error *error);
