#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

void pt_note(const pt_notes *notes, const char *format, ...) {
    if (!notes)
        return;
    char line[2 * sizeof((pt_error){0}.message)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    pt_mask_controls(line);
    notes->show(notes->context, line);
}
