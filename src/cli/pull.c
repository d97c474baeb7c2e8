#include "store/library/pull.h"
#include "base/numbers.h"
#include "cli/commands.h"

#define NAME_OPTION(name) CLI_OPTION("--name", "NAME", cli_text, name, "its name in the library")

static bool show(const pt_arrival *arrival) {
    if (arrival->was_there)
        cli_note("%s is already in the library", arrival->model.name);
    cli_line("%s", arrival->model.name);
    return true;
}

bool cli_pull(const cli_call *call, pt_error *error) {
    pt_pull_request request = {0};
    const cli_option options[] = {
        CLI_OPTION(NULL, "SOURCE", cli_text, &request.source,
                   "NAME[:QUANT] from 'palmtune models', OWNER/REPOSITORY[:QUANT], or a link",
                   .required = true),
        NAME_OPTION(&request.name),
        CLI_OPTION("--sha256", "HEX", cli_text, &request.sha256,
                   "the checksum of a file that is not on Hugging Face"),
    };
    cli_parse(call, options, PT_COUNT(options));
    pt_arrival arrival;
    return pt_pull(&request, &cli_progress, &arrival, error) && show(&arrival);
}

bool cli_import(const cli_call *call, pt_error *error) {
    const char *path = NULL;
    const char *name = NULL;
    const cli_option options[] = {
        CLI_OPTION(NULL, "FILE", cli_text, &path, "a GGUF file, which is copied", .required = true),
        NAME_OPTION(&name),
    };
    cli_parse(call, options, PT_COUNT(options));
    pt_arrival arrival;
    return pt_import(path, name, &cli_progress, &arrival, error) && show(&arrival);
}
