#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/span.h"

enum { LARGEST_OUTPUT = 16 << 20, POLL_MILLISECONDS = 100 };

static size_t count_of(const char *const *list) {
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static bool is_hidden(const char *variable, const char *const *starts) {
    for (; starts && *starts; starts++)
        if (strncmp(variable, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

static const char **environment_for(const pt_launch *launch) {
    size_t inherited = count_of((const char *const *)environ);
    size_t added = count_of(launch->added);
    const char **list = (const char **)calloc(inherited + added + 1, sizeof *list);
    size_t count = 0;
    for (size_t i = 0; list && i < inherited; i++)
        if (!is_hidden(environ[i], launch->hidden))
            list[count++] = environ[i];
    for (size_t i = 0; list && i < added; i++)
        list[count++] = launch->added[i];
    return list;
}

// In a group of its own, so that whatever a wrapper script starts can be killed with it.
static noreturn void become(const pt_launch *launch, const char **environment, pid_t parent,
                            int output, int failure) {
    sigset_t none;
    sigemptyset(&none);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0 && nothing >= 0 &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && (!launch->folder || chdir(launch->folder) == 0))
        execvpe(launch->arguments[0], (char *const *)launch->arguments, (char *const *)environment);
    int cause = errno;
    _exit(write(failure, &cause, sizeof cause) < 0 ? 126 : 127);
}

// Gives -1 if WNOHANG finds it running.
static int wait_for(pid_t child, int options) {
    siginfo_t end = {0};
    while (waitid(P_PID, (id_t)child, &end, WEXITED | options) < 0)
        if (errno != EINTR)
            return 0; // Where SIGCHLD is ignored, the status is lost.
    if (end.si_pid == 0)
        return -1;
    return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

// Gives -1 and errno on failure. A second pipe, which exec closes, brings back the child's errno.
static pid_t start(const pt_launch *launch, int output) {
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    const char **environment = environment_for(launch);
    pid_t parent = getpid();
    pid_t child = environment ? fork() : -1;
    if (child == 0)
        become(launch, environment, parent, output, failure[1]);
    int cause = child < 0 ? errno : 0;
    free((void *)environment);
    close(failure[1]);
    while (read(failure[0], &cause, sizeof cause) < 0 && errno == EINTR)
        continue;
    close(failure[0]);
    if (child > 0 && cause != 0)
        wait_for(child, 0);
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

static bool run_into(FILE *sink, const pt_launch *launch, const pt_progress *progress, int *status,
                     pt_error *error) {
    int output[2];
    if (pipe2(output, O_CLOEXEC) != 0)
        return PT_FAIL_ERRNO(error, "cannot start %s", launch->arguments[0]);
    pid_t child = start(launch, output[1]);
    bool ran = child > 0 || PT_FAIL_ERRNO(error, "cannot start %s", launch->arguments[0]);
    close(output[1]);
    if (ran) {
        ran = copy_output(output[0], sink, launch->arguments[0], progress, error);
        if (!ran)
            kill(-child, SIGKILL);
        *status = wait_for(child, 0);
    }
    close(output[0]);
    return ran;
}

bool pt_process_launch(const pt_launch *launch, const pt_progress *progress,
                       pt_process_result *result, pt_error *error) {
    *result = (pt_process_result){0};
    size_t size;
    FILE *sink = open_memstream(&result->output, &size);
    if (!sink)
        return PT_FAIL_ERRNO(error, "cannot start %s", launch->arguments[0]);
    bool ran = run_into(sink, launch, progress, &result->status, error);
    if (fclose(sink) != 0 && ran)
        ran = PT_FAIL_ERRNO(error, "cannot read the output of %s", launch->arguments[0]);
    if (!ran) {
        free(result->output);
        result->output = NULL;
    }
    return ran;
}

static pt_span last_line(const char *text) {
    size_t end = strlen(text);
    while (end > 0 && isspace((unsigned char)text[end - 1]))
        end--;
    size_t start = end;
    while (start > 0 && text[start - 1] != '\n')
        start--;
    return (pt_span){text + start, pt_min(end - start, 300)};
}

bool pt_process_fail(const pt_process_result *result, const char *name, const char *problem,
                     pt_error *error) {
    pt_span line = last_line(result->output);
    return PT_FAIL(error, "%s %s (status %d)%s%.*s", name, problem, result->status,
                   line.size ? ": " : "", (int)line.size, line.data);
}

struct pt_child {
    const pt_launch *launch;
    pthread_t keeper;
    sem_t started;
    pid_t id;
    int cause; // The errno of a failed start.
    int output[2];
};

// The system kills a child when the thread that forked it ends, so this one lasts as long as it.
static void *keep(void *context) {
    pt_child *child = context;
    child->id = start(child->launch, child->output[1]);
    child->cause = child->id > 0 ? 0 : errno;
    sem_post(&child->started);
    if (child->id > 0)
        wait_for(child->id, WNOWAIT);
    return NULL;
}

// Gives 0 or an errno. The keeper takes no signal, since those are meant to interrupt other
// threads.
static int start_keeper(pt_child *child) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&child->keeper, NULL, keep, child);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause)
        return cause;
    while (sem_wait(&child->started) != 0)
        continue;
    if (child->cause)
        pthread_join(child->keeper, NULL);
    return child->cause;
}

static void free_child(pt_child *child) {
    close(child->output[0]);
    sem_destroy(&child->started);
    free(child);
}

pt_child *pt_child_start(const pt_launch *launch, pt_error *error) {
    pt_child *child = pt_allocate(1, sizeof *child, error);
    if (!child)
        return NULL;
    *child = (pt_child){.launch = launch, .output = {-1, -1}};
    sem_init(&child->started, 0, 0);
    int cause = pipe2(child->output, O_CLOEXEC) == 0 ? start_keeper(child) : errno;
    close(child->output[1]);
    if (cause == 0) {
        fcntl(child->output[0], F_SETFL, O_NONBLOCK);
        return child;
    }
    free_child(child);
    errno = cause;
    pt_error_set_errno(error, "cannot start %s", launch->arguments[0]);
    return NULL;
}

void pt_child_stop(pt_child *child) {
    if (!child)
        return;
    kill(-child->id, SIGKILL);
    pthread_join(child->keeper, NULL);
    wait_for(child->id, 0);
    free_child(child);
}

pid_t pt_child_id(const pt_child *child) {
    return child->id;
}

int pt_child_status(const pt_child *child) {
    return wait_for(child->id, WNOHANG | WNOWAIT);
}

size_t pt_child_read(pt_child *child, char *bytes, size_t room) {
    ssize_t size = read(child->output[0], bytes, room);
    return size > 0 ? (size_t)size : 0;
}
