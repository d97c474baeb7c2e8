// The user's side of the program: messages and progress on standard error, Ctrl-C, and leaving.
#pragma once

#include <stdnoreturn.h>

#include "base/notes.h"
#include "base/progress.h"

enum { CLI_SUCCESS = 0, CLI_FAILURE = 1, CLI_MISUSE = 2 };

// From here on, Ctrl-C makes cli_progress cancel the work. Another, a second later, kills.
void cli_catch_interrupts(void);
bool cli_interrupted(void);
void cli_wait_for_interrupt(void);

// Forgets a Ctrl-C, for a command that goes on after it. False if the interrupt was anything else.
bool cli_dismiss_ctrl_c(void);

// Shows work that lasts: as a bar on a terminal, else as a line every few seconds.
extern const pt_progress cli_progress;

// Erases the bar. Call it before printing results.
void cli_progress_clear(void);

// Erases the bar and draws no more, for output that streams while the work goes on.
void cli_progress_hide(void);

// For new work, whose bar again appears only if it lasts.
void cli_progress_restart(void);

// One line, with '?' for control characters: a message on standard error, or a result.
PT_PRINTF(1) void cli_note(const char *format, ...);
PT_PRINTF(1) void cli_line(const char *format, ...);

// Shows the library's notes as cli_note does.
extern const pt_notes cli_notes;

// Ends the program: with 128 plus the signal after an interrupt, and with a failure if standard
// output could not be written.
noreturn void cli_exit(int status);
