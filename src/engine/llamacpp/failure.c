#include "engine/llamacpp/failure.h"

#include <signal.h>
#include <stdio.h>

#include "base/numbers.h"

enum { LONGEST_LINE = 300 };

static bool tells_of_error(pt_span line) {
    static const char *const words[] = {"error", "Error", "ASSERT", "what():", "Failed to connect"};
    for (size_t i = 0; i < PT_COUNT(words); i++)
        if (pt_span_find(line, pt_span_of(words[i])))
            return true;
    return false;
}

// The first error is the cause of those after it; failing that, the last line shows where it was.
static pt_span telling_line(pt_span log) {
    pt_span last = {"", 0};
    for (size_t at = 0; at < log.size;) {
        const char *end = memchr(log.data + at, '\n', log.size - at);
        pt_span line = {log.data + at, end ? (size_t)(end - log.data) - at : log.size - at};
        if (tells_of_error(line))
            return line;
        if (line.size)
            last = line;
        at += line.size + 1;
    }
    return last;
}

static bool fail(const char *what, pt_span log, pt_error *error) {
    pt_span line = telling_line(log);
    return PT_FAIL(error, "llama-server %s%s%.*s", what, line.size ? "; its log says: " : "",
                   (int)pt_min(line.size, LONGEST_LINE), line.data);
}

bool pt_llamacpp_ended(int status, pt_span log, pt_error *error) {
    if (status == 128 + SIGILL)
        return fail("met an illegal instruction, so it is built for another processor", log, error);
    if (status == 128 + SIGKILL)
        return fail("was killed, perhaps for lack of memory", log, error);
    char what[128];
    if (status > 128)
        snprintf(what, sizeof what, "crashed (%s)", strsignal(status - 128));
    else
        snprintf(what, sizeof what, "exited with status %d", status);
    return fail(what, log, error);
}

bool pt_llamacpp_hung(double seconds, pt_span log, pt_error *error) {
    char what[128];
    snprintf(what, sizeof what, "hung: it made no progress for %.1f s", seconds);
    return fail(what, log, error);
}
