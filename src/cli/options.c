#include "cli/options.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/numbers.h"
#include "base/span.h"
#include "cli/console.h"

enum { MAX_OPTIONS = 64, HELP_COLUMN = 32 };

// The place of `word` among those that `separators` divide `list` into, or -1.
static int find_word(const char *list, const char *separators, pt_span word,
                     int (*compare)(const char *, const char *, size_t)) {
    for (int place = 0; *list; place++) {
        size_t length = strcspn(list, separators);
        if (length == word.size && compare(list, word.data, length) == 0)
            return place;
        list += length + strspn(list + length, separators);
    }
    return -1;
}

bool cli_flag(const cli_option *option, const char *text, pt_error *error) {
    *(bool *)option->target = true;
    return !text || PT_FAIL(error, "takes no value, but got '%s'", text);
}

bool cli_text(const cli_option *option, const char *text, pt_error *error) {
    (void)error;
    *(const char **)option->target = text;
    return true;
}

bool cli_texts(const cli_option *option, const char *text, pt_error *error) {
    cli_text_list *list = option->target;
    if (list->count == CLI_MAX_LIST)
        return PT_FAIL(error, "can be given at most %d times", CLI_MAX_LIST);
    list->items[list->count++] = text;
    return true;
}

bool cli_choice(const cli_option *option, const char *text, pt_error *error) {
    int place = find_word(option->value_name, "|", pt_span_of(text), strncasecmp);
    *(int *)option->target = place;
    return place >= 0 || PT_FAIL(error, "expected one of %s, not '%s'", option->value_name, text);
}

static bool in_range(const cli_option *option, double value) {
    return value >= option->minimum && value <= option->maximum;
}

static bool parse_integer(const cli_option *option, pt_span text, int64_t *value, pt_error *error) {
    char *end;
    errno = 0;
    *value = strtoll(text.data, &end, 10);
    if (text.size == 0 || isspace((unsigned char)*text.data) || end != text.data + text.size ||
        errno != 0 || !in_range(option, (double)*value))
        return PT_FAIL(error, "expected a whole number from %.0f to %.0f, not '%.*s'",
                       option->minimum, option->maximum, PT_SPAN_ARGUMENTS(text));
    return true;
}

bool cli_integer(const cli_option *option, const char *text, pt_error *error) {
    return parse_integer(option, pt_span_of(text), option->target, error);
}

bool cli_count(const cli_option *option, const char *text, pt_error *error) {
    int64_t value;
    if (!parse_integer(option, pt_span_of(text), &value, error))
        return false;
    *(size_t *)option->target = (size_t)value;
    return true;
}

bool cli_counts(const cli_option *option, const char *text, pt_error *error) {
    cli_count_list *list = option->target;
    for (list->count = 0; list->count < CLI_MAX_LIST;) {
        pt_span item = {text, strcspn(text, ",")};
        int64_t value;
        if (!parse_integer(option, item, &value, error))
            return false;
        list->items[list->count++] = (size_t)value;
        if (text[item.size] == '\0')
            return true;
        text += item.size + 1;
    }
    return PT_FAIL(error, "a list has at most %d numbers", CLI_MAX_LIST);
}

bool cli_float(const cli_option *option, const char *text, pt_error *error) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || isspace((unsigned char)*text) || *end || !in_range(option, value))
        return PT_FAIL(error, "expected a number from %g to %g, not '%.80s'", option->minimum,
                       option->maximum, text);
    *(float *)option->target = (float)value;
    return true;
}

void cli_misuse(const cli_call *call, const char *format, ...) {
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    cli_note("%s (see 'palmtune %s --help')", problem, call->command);
    cli_exit(CLI_MISUSE);
}

static void print_usage(const cli_call *call, const cli_option *options, size_t count) {
    printf("usage: palmtune %s", call->command);
    for (const cli_option *option = options; option < options + count; option++) {
        if (!option->names)
            printf(option->required ? " %s" : " [%s]", option->value_name);
        else if (option->required)
            printf(" %.*s %s", (int)strcspn(option->names, ","), option->names, option->value_name);
    }
    printf(" [OPTION...]\n\n%s.\n\n", call->summary);
}

static void print_option(const cli_option *option) {
    int width = printf(" ");
    if (option->names)
        width += printf(" %s", option->names);
    if (option->value_name)
        width += printf(" %s", option->value_name);
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

static noreturn void print_help(const cli_call *call, const cli_option *options, size_t count) {
    print_usage(call, options, count);
    for (size_t i = 0; i < count; i++)
        print_option(&options[i]);
    print_option(&(cli_option){.names = "-h, --help", .help = "show this"});
    cli_exit(CLI_SUCCESS);
}

typedef struct parser {
    const cli_call *call;
    const cli_option *options;
    size_t count;
    char **next;
    bool given[MAX_OPTIONS];
} parser;

static void store(parser *state, size_t index, pt_span name, const char *value) {
    pt_error error;
    if (!state->options[index].parse(&state->options[index], value, &error))
        cli_misuse(state->call, "%.*s: %s", PT_SPAN_ARGUMENTS(name), error.message);
    state->given[index] = true;
}

static void take_positional(parser *state, const char *argument) {
    for (size_t i = 0; i < state->count; i++) {
        if (!state->options[i].names && (!state->given[i] || state->options[i].repeats)) {
            store(state, i, pt_span_of(state->options[i].value_name), argument);
            return;
        }
    }
    cli_misuse(state->call, "unexpected argument '%s'", argument);
}

// Takes "--name value" or "--name=value".
static void take_named(parser *state, const char *argument) {
    pt_span name = {argument, strcspn(argument, "=")};
    const char *value = argument[name.size] ? argument + name.size + 1 : NULL;
    if (pt_span_is(name, "-h") || pt_span_is(name, "--help"))
        print_help(state->call, state->options, state->count);
    for (size_t i = 0; i < state->count; i++) {
        const cli_option *option = &state->options[i];
        if (!option->names || find_word(option->names, ", ", name, strncmp) < 0)
            continue;
        if (option->value_name && !value) {
            if (!*state->next)
                cli_misuse(state->call, "%s needs a value: %s", argument, option->value_name);
            value = *state->next++;
        }
        store(state, i, name, value);
        return;
    }
    cli_misuse(state->call, "unknown option '%.*s'", PT_SPAN_ARGUMENTS(name));
}

void cli_parse(const cli_call *call, const cli_option *options, size_t count) {
    assert(count <= MAX_OPTIONS);
    parser state = {.call = call, .options = options, .count = count, .next = call->arguments};
    bool options_ended = false;
    while (*state.next) {
        const char *argument = *state.next++;
        if (options_ended || argument[0] != '-' || argument[1] == '\0')
            take_positional(&state, argument);
        else if (strcmp(argument, "--") == 0)
            options_ended = true;
        else
            take_named(&state, argument);
    }
    for (size_t i = 0; i < count; i++)
        if (options[i].required && !state.given[i])
            cli_misuse(call, "%s is missing",
                       options[i].names ? options[i].names : options[i].value_name);
}
