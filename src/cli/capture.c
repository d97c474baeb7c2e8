#include "device/capture.h"
#include "base/numbers.h"
#include "cli/commands.h"

bool cli_capture(const cli_call *call, pt_error *error) {
    const char *folder = NULL;
    const char *root = NULL;
    const cli_option options[] = {
        CLI_OPTION(NULL, "FOLDER", cli_text, &folder, "a new or empty folder", .required = true),
        CLI_OPTION("--root", "DIR", cli_text, &root, "copy from a copy of a device's proc and sys"),
    };
    cli_parse(call, options, PT_COUNT(options));
    if (!pt_device_capture(root, folder, error))
        return false;
    cli_note("wrote %s, which 'palmtune device --root' reads", folder);
    return true;
}
