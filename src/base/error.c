#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void pt_mask_controls(char *text) {
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
}

__attribute__((format(printf, 3, 0))) static void compose(pt_error *error, const char *cause,
                                                          const char *format, va_list arguments) {
    char line[sizeof error->message];
    int length = vsnprintf(line, sizeof line, format, arguments);
    if (*cause && length >= 0 && (size_t)length < sizeof line)
        snprintf(line + length, sizeof line - (size_t)length, ": %s", cause);
    pt_mask_controls(line);
    memcpy(error->message, line, strlen(line) + 1);
}

void pt_error_set(pt_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, "", format, arguments);
    va_end(arguments);
    error->cancelled = false;
    error->cause = PT_CAUSE_SYSTEM;
}

void pt_error_set_errno(pt_error *error, const char *format, ...) {
    error->cause = errno == ENOSPC || errno == EDQUOT ? PT_CAUSE_DISK_FULL : PT_CAUSE_SYSTEM;
    va_list arguments;
    va_start(arguments, format);
    compose(error, strerror(errno), format, arguments);
    va_end(arguments);
    error->cancelled = false;
}

void pt_error_prefix(pt_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, error->message, format, arguments);
    va_end(arguments);
}

void *pt_allocate(size_t count, size_t size, pt_error *error) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        pt_error_set(error, "out of memory: %.1f MB needed", (double)count * (double)size / 1e6);
    return memory;
}
