#include "cli/console.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"

static atomic_int caught_signal; // The thread that answers a chat reads it too.

// Tools such as timeout send a signal twice at once, which is not a user insisting.
static void on_signal(int number) {
    static double first_time;
    if (!caught_signal) {
        caught_signal = number;
        first_time = pt_now();
    } else if (pt_now() - first_time > 1) {
        _exit(128 + number);
    } else if (number != SIGINT) {
        caught_signal = number;
    }
}

void cli_catch_interrupts(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    // Without SA_RESTART, so that a read that is waiting for input ends too.
    struct sigaction action = {.sa_handler = on_signal};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < PT_COUNT(signals); i++) {
        struct sigaction inherited;
        if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

bool cli_interrupted(void) {
    return caught_signal != 0;
}

void cli_wait_for_interrupt(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (!cli_interrupted())
        sigsuspend(&before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool cli_dismiss_ctrl_c(void) {
    return atomic_compare_exchange_strong(&caught_signal, &(int){SIGINT}, 0);
}

static struct {
    double due; // When to draw next; 0 before the first report.
    bool on_terminal;
    atomic_bool drawn; // A server's notes come from several threads.
    bool hidden;
} bar;

static void draw_bar(const char *task, double fraction) {
    static const char filled[] = "####################";
    enum { CELLS = sizeof filled - 1 };
    char line[160];
    snprintf(line, sizeof line, "[%-*.*s] %3.0f%% %s", CELLS, (int)(fraction * CELLS), filled,
             fraction * 100, task);
    // A line that wraps could not be erased.
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, "\r%.*s\033[K", (window.ws_col ? window.ws_col : 80) - 1, line);
    bar.drawn = true;
}

static bool report(void *context, const char *task, double fraction) {
    (void)context;
    double now = pt_now();
    if (bar.due == 0) {
        bar.on_terminal = isatty(STDERR_FILENO);
        bar.due = now + (bar.on_terminal ? 0.3 : 5);
    }
    if (now >= bar.due && !bar.hidden) {
        bar.due = now + (bar.on_terminal ? 0.1 : 5);
        if (bar.on_terminal)
            draw_bar(task, fraction);
        else
            cli_note("%s: %.0f%%", task, fraction * 100);
    }
    return !cli_interrupted();
}

const pt_progress cli_progress = {report, NULL};

void cli_progress_clear(void) {
    if (bar.drawn)
        fputs("\r\033[K", stderr);
    bar.drawn = false;
}

void cli_progress_hide(void) {
    cli_progress_clear();
    bar.hidden = true;
}

void cli_progress_restart(void) {
    bar.due = 0;
    bar.hidden = false;
}

__attribute__((format(printf, 3, 0))) static void
print_line(FILE *stream, const char *lead, const char *format, va_list arguments) {
    char line[4096];
    vsnprintf(line, sizeof line, format, arguments);
    pt_mask_controls(line);
    cli_progress_clear();
    fprintf(stream, "%s%s\n", lead, line);
}

void cli_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, "palmtune: ", format, arguments);
    va_end(arguments);
}

static void show_note(void *context, const char *line) {
    (void)context;
    cli_note("%s", line);
}

const pt_notes cli_notes = {show_note, NULL};

void cli_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, "", format, arguments);
    va_end(arguments);
}

void cli_exit(int status) {
    cli_progress_clear();
    errno = EIO; // A write that failed earlier has left no cause.
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (cli_interrupted()) {
        cli_note("stopped");
        exit(128 + caught_signal);
    }
    if (!written && status == CLI_SUCCESS) {
        cli_note("cannot write to standard output: %s", strerror(errno));
        exit(CLI_FAILURE);
    }
    exit(status);
}
