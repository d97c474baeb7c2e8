// Shows replies: the answer on standard output, and all else on standard error, dim on a terminal.
#pragma once

#include "chat/reply/reply.h"

// Start it zeroed.
typedef struct cli_reply_output {
    pt_part_kind kind; // Of the last part,
    bool line_open;    // unless its line has been ended.
    bool failed;       // Standard output takes no more.
} cli_reply_output;

pt_part_sink cli_show_part; // Its context is a cli_reply_output.
void cli_end_line(cli_reply_output *output);

// cli_progress, which also cancels once that cli_reply_output has failed.
bool cli_reply_progress(void *context, const char *task, double fraction);

// One line, with '?' for control characters.
PT_PRINTF(1) void cli_aside(const char *format, ...);

// What follows a stored message's streamed text: its calls and its speed, or a tool's result.
void cli_show_details(const json_t *message);

void cli_show_transcript(const json_t *conversation);

// A line for each chat of a listing, and one for its excerpt.
void cli_show_listing(const json_t *listing);
