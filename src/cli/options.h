// A command's arguments, parsed and explained from one table.
#pragma once

#include <stdnoreturn.h>

#include "base/error.h"

typedef struct cli_call {
    const char *command;
    const char *summary;
    char **arguments; // Those after the command, ending in NULL.
} cli_call;

typedef struct cli_option cli_option;

// Stores `text` in option->target, or says what is wrong with it.
typedef bool cli_parser(const cli_option *option, const char *text, pt_error *error);

struct cli_option {
    const char *names;      // "-m, --model"; NULL for an argument known by its position.
    const char *value_name; // "MODEL"; NULL for a flag.
    const char *help;
    cli_parser *parse;
    void *target; // Keeps its value when the option is not given.
    double minimum;
    double maximum;
    bool required;
    bool repeats; // An argument known by its position takes all that follow too.
};

enum { CLI_MAX_LIST = 16 };

typedef struct cli_count_list {
    size_t items[CLI_MAX_LIST];
    size_t count;
} cli_count_list;

typedef struct cli_text_list {
    const char *items[CLI_MAX_LIST];
    size_t count;
} cli_text_list;

cli_parser cli_flag;    // bool
cli_parser cli_text;    // const char *
cli_parser cli_texts;   // cli_text_list, an item each time that the option is given
cli_parser cli_choice;  // int: the place of the word in value_name, which is like "md|json|csv"
cli_parser cli_count;   // size_t, from minimum to maximum
cli_parser cli_integer; // int64_t, from minimum to maximum
cli_parser cli_float;   // float, from minimum to maximum
cli_parser cli_counts;  // cli_count_list, separated by commas, each from minimum to maximum

// Rows for a table. The rest sets other fields, as in `.required = true`.
#define CLI_OPTION(names_, value_name_, parse_, target_, ...)                                      \
    {.names = (names_),                                                                            \
     .value_name = (value_name_),                                                                  \
     .parse = (parse_),                                                                            \
     .target = (void *)(target_),                                                                  \
     .help = __VA_ARGS__}
#define CLI_FLAG(names, target, help) CLI_OPTION(names, NULL, cli_flag, target, help)
#define CLI_RANGE(low, high) .minimum = (low), .maximum = (high)

// Fills the targets. After --help or wrong usage it ends the program, so call it first.
void cli_parse(const cli_call *call, const cli_option *options, size_t count);

// Ends the program for wrong usage that a table cannot express.
PT_PRINTF(2) noreturn void cli_misuse(const cli_call *call, const char *format, ...);
