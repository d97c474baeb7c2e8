#include "cli/json.h"

#include "cli/console.h"

bool cli_print_json(json_t *value, pt_error *error) {
    if (!value)
        return PT_FAIL(error, "the results cannot be written as JSON");
    cli_progress_clear();
    // Jansson would leave the control characters beyond ASCII as they are.
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(value);
    return true;
}
