#include "base/numbers.h"
#include "cli/commands.h"
#include "store/library/pull.h"

bool cli_rm(const cli_call *call, pt_error *error) {
    const char *name = NULL;
    const cli_option options[] = {
        CLI_OPTION(NULL, "NAME", cli_text, &name, "a model or an unfinished download",
                   .required = true),
    };
    cli_parse(call, options, PT_COUNT(options));
    pt_library_entry removed;
    if (!pt_remove(name, &removed, error))
        return false;
    cli_line("Removed %s.", removed.name);
    return true;
}
