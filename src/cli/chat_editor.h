// Reads messages from a terminal, with line editing.
#pragma once

#include "base/buffer.h"

typedef struct cli_editor cli_editor;

cli_editor *cli_editor_open(pt_error *error);
void cli_editor_close(cli_editor *editor);

// Lets the user type, or change `draft`, until Enter. Ctrl-C gives an empty text. False at the end
// of input, or after another interrupt.
bool cli_editor_read(cli_editor *editor, const char *prompt, const char *draft, pt_buffer *text);

// For the arrow keys.
void cli_editor_remember(cli_editor *editor, const char *text);
