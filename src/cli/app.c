#include <signal.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/shell.h"
#include "cli/commands.h"
#include "server/server.h"

static void stop(void) {
    kill(getpid(), SIGTERM);
}

bool cli_app(const cli_call *call, pt_error *error) {
    pt_server_options wanted = {.access.port = PT_STORED_PORT,
                                .worker = {.runner = {.notes = &cli_notes, .saves_state = true},
                                           .queue_length = PT_USUAL_QUEUE_LENGTH,
                                           .idle_seconds = PT_USUAL_IDLE_SECONDS}};
    const cli_option options[] = {
        CLI_OPTION("--inbox", "DIR", cli_text, &wanted.inbox,
                   "GGUF files that appear here are moved into the library"),
        CLI_OPTION("--port", "N", cli_integer, &wanted.access.port, "as for 'serve'",
                   CLI_RANGE(0, PT_MAX_PORT)),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (isatty(STDIN_FILENO))
        cli_misuse(call, "only the Android app runs this; use 'palmtune serve'");
    signal(SIGPIPE, SIG_IGN);
    if (!pt_shell_open(STDIN_FILENO, STDOUT_FILENO, stop, error))
        return false;
    pt_server *server = pt_server_start(&wanted, NULL, error);
    if (!server) { // Another app may have the port, and the user has no flag to choose another.
        cli_note("%s; trying any free port", error->message);
        wanted.access.port = 0;
        server = pt_server_start(&wanted, NULL, error);
    }
    if (!server)
        return false;
    cli_wait_for_interrupt();
    pt_server_stop(server);
    return true;
}
