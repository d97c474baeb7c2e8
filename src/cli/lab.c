#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/lab_output.h"
#include "lab/compare.h"
#include "lab/result_files.h"
#include "server/console/export.h"

enum { MAX_OPERANDS = 4096 };

typedef struct request {
    const char *operands[MAX_OPERANDS];
    size_t count;
    bool json;
    pt_database database;
} request;

static bool add_operand(const cli_option *option, const char *text, pt_error *error) {
    request *asked = option->target;
    if (asked->count == MAX_OPERANDS)
        return PT_FAIL(error, "at most %d can be given", MAX_OPERANDS);
    asked->operands[asked->count++] = text;
    return true;
}

// Takes over `value`, which is NULL after a failure.
static bool print(const request *asked, json_t *value, void (*as_text)(const json_t *value),
                  pt_error *error) {
    if (!value || asked->json)
        return value && cli_print_json(value, error);
    as_text(value);
    json_decref(value);
    return true;
}

static bool list(const request *asked, pt_error *error) {
    json_t *listing = pt_results_list(&asked->database, error);
    if (!listing || json_array_size(listing) || asked->json)
        return print(asked, listing, cli_lab_print_listing, error);
    cli_note("there are no results yet; 'palmtune tune' and 'palmtune lab import' add some");
    json_decref(listing);
    return true;
}

// Reads "3", or "3:generic" for the arms of that name.
static bool find(const request *asked, const char *name, pt_comparand *found, pt_error *error) {
    char *end;
    found->number = strtoll(name, &end, 10);
    if (!isdigit((unsigned char)*name) || (*end && *end != ':'))
        return PT_FAIL(error, "a result is called by its number in 'palmtune lab', not '%.80s'",
                       name);
    found->arm = *end ? end + 1 : NULL;
    found->result = pt_results_get(&asked->database, found->number, error);
    return found->result != NULL;
}

static bool show(const request *asked, pt_error *error) {
    pt_comparand found;
    if (strchr(asked->operands[0], ':'))
        return PT_FAIL(error, "show takes a whole result, not the arm '%.80s'", asked->operands[0]);
    return find(asked, asked->operands[0], &found, error) &&
           print(asked, found.result, cli_lab_print_result, error);
}

static bool compare(const request *asked, pt_error *error) {
    pt_comparand *found = pt_allocate(asked->count, sizeof *found, error);
    size_t count = 0;
    while (found && count < asked->count &&
           find(asked, asked->operands[count], &found[count], error))
        count++;
    bool compared = count == asked->count &&
                    print(asked, pt_compare(found, count, error), cli_lab_print_comparison, error);
    for (size_t i = 0; i < count; i++)
        json_decref(found[i].result);
    free(found);
    return compared;
}

static bool import(const request *asked, pt_error *error) {
    size_t refused = 0;
    for (size_t i = 0; i < asked->count && !cli_interrupted(); i++) {
        const char *path = asked->operands[i];
        pt_result_entry entry;
        bool imported = pt_results_import(&asked->database, path, &entry, error);
        refused += !imported;
        if (imported)
            cli_line("%s is %sresult %" PRId64, path, entry.added ? "" : "already ", entry.number);
        else if (asked->count > 1)
            cli_note("%s", error->message);
    }
    if (refused && asked->count > 1)
        pt_error_set(error, "%zu of the %zu files were not imported", refused, asked->count);
    return refused == 0;
}

static bool export(const request *asked, pt_error *error) {
    size_t count;
    if (!pt_results_export(&asked->database, asked->operands[0], &count, error) ||
        !pt_page_export(&asked->database, asked->operands[0], error))
        return false;
    cli_line("wrote %zu result%s to %s", count, count == 1 ? "" : "s", asked->operands[0]);
    return true;
}

#define ACTIONS "list|show|compare|import|export"

static const struct action {
    bool (*run)(const request *asked, pt_error *error);
    size_t least, most;
    bool has_json;
    const char *usage;
} actions[] = {
    {list, 0, 0, true, "list [--json]"},
    {show, 1, 1, true, "show NUMBER [--json]"},
    {compare, 1, MAX_OPERANDS, true, "compare NUMBER[:ARM]... [--json]"},
    {import, 1, MAX_OPERANDS, false, "import FILE..."},
    {export, 1, 1, false, "export DIR"},
};

bool cli_lab(const cli_call *call, pt_error *error) {
    request asked = {0};
    int choice = 0;
    const cli_option options[] = {
        CLI_OPTION(NULL, ACTIONS, cli_choice, &choice, "what to do; list by default"),
        CLI_OPTION(NULL, "OPERAND...", add_operand, &asked,
                   "show NUMBER, compare NUMBER[:ARM]..., import FILE... or export DIR",
                   .repeats = true),
        CLI_FLAG("--json", &asked.json, "list, show or compare as JSON"),
    };
    cli_parse(call, options, PT_COUNT(options));
    const struct action *action = &actions[choice];
    if (asked.count < action->least || asked.count > action->most ||
        (asked.json && !action->has_json))
        cli_misuse(call, "expected 'palmtune lab %s'", action->usage);
    if (!pt_database_open_usual(&asked.database, error))
        return false;
    bool done = action->run(&asked, error);
    pt_database_close(&asked.database);
    return done;
}
