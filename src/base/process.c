#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_OUTPUT = 16 << 20, POLL_MILLISECONDS = 100 };

// In a group of its own, so that whatever a wrapper script starts can be killed with it.
static noreturn void become(const char *const *arguments, pid_t parent, int output, int failure) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0)
        execvp(arguments[0], (char *const *)arguments);
    int cause = errno;
    _exit(write(failure, &cause, sizeof cause) < 0 ? 126 : 127);
}

static int wait_for(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// Gives -1 and errno on failure. A second pipe, which exec closes, brings back the child's errno.
static pid_t start(const char *const *arguments, int output) {
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        become(arguments, parent, output, failure[1]);
    int cause = child < 0 ? errno : 0;
    close(failure[1]);
    while (read(failure[0], &cause, sizeof cause) < 0 && errno == EINTR)
        continue;
    close(failure[0]);
    if (child > 0 && cause != 0)
        wait_for(child);
    errno = cause;
    return cause == 0 ? child : -1;
}

static bool copy_output(int source, FILE *sink, const char *name, const pt_progress *progress,
                        pt_error *error) {
    for (size_t total = 0; total <= LARGEST_OUTPUT;) {
        if (!pt_progress_report(progress, name, 0, error))
            return false;
        if (poll(&(struct pollfd){.fd = source, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        char chunk[4096];
        ssize_t size = read(source, chunk, sizeof chunk);
        if (size == 0)
            return true;
        if (size < 0 || fwrite(chunk, 1, (size_t)size, sink) != (size_t)size)
            return PT_FAIL_ERRNO(error, "cannot read the output of %s", name);
        total += (size_t)size;
    }
    return PT_FAIL(error, "%s wrote more than the limit of %d bytes", name, LARGEST_OUTPUT);
}

static bool run_into(FILE *sink, const char *const *arguments, const pt_progress *progress,
                     int *status, pt_error *error) {
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0)
        return PT_FAIL_ERRNO(error, "cannot start %s", arguments[0]);
    pid_t child = start(arguments, output[1]);
    bool ran = child > 0 || PT_FAIL_ERRNO(error, "cannot start %s", arguments[0]);
    close(output[1]);
    if (ran) {
        ran = copy_output(output[0], sink, arguments[0], progress, error);
        if (!ran)
            kill(-child, SIGKILL);
        *status = wait_for(child);
    }
    close(output[0]);
    return ran;
}

bool pt_process_run(const char *const *arguments, const pt_progress *progress,
                    pt_process_result *result, pt_error *error) {
    *result = (pt_process_result){0};
    size_t size;
    FILE *sink = open_memstream(&result->output, &size);
    if (!sink)
        return PT_FAIL_ERRNO(error, "cannot start %s", arguments[0]);
    bool ran = run_into(sink, arguments, progress, &result->status, error);
    if (fclose(sink) != 0 && ran)
        ran = PT_FAIL_ERRNO(error, "cannot read the output of %s", arguments[0]);
    if (!ran) {
        free(result->output);
        result->output = NULL;
    }
    return ran;
}
