// Text on its way into and out of a command.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "cli/options.h"
#include "text/tokens.h"
#include "text/utf8.h"

typedef struct cli_text_source {
    const char *text;
    const char *file;
} cli_text_source;

#define CLI_TEXT_OPTIONS(source)                                                                   \
    CLI_OPTION("-p, --prompt", "TEXT", cli_text, &(source)->text, "the text"),                     \
        CLI_OPTION("-f, --file", "FILE", cli_text, &(source)->file, "a file that holds the text")

// Ends the program unless exactly one of the two was given.
void cli_require_text(const cli_call *call, const cli_text_source *source);

// llama.cpp's flags write "no limit" as -1.
static inline size_t cli_limit(int64_t value) {
    return value < 0 ? SIZE_MAX : (size_t)value;
}

// A terminal gets no control character but tab and newline, so that a model cannot command it.
pt_utf8_stream cli_text_output(FILE *stream);
void cli_write_text(FILE *stream, pt_span text);

// As one line, such as "[1, 2, 3]".
void cli_print_ids(pt_tokens tokens);
