#include "support/check.h"

#include <string.h>

void assert_succeeded(bool succeeded, const pt_error *error) {
    if (!succeeded)
        fail_msg("%s", error->message);
}

void assert_failed_with(bool succeeded, const pt_error *error, const char *words) {
    assert_false(succeeded);
    if (!strstr(error->message, words))
        fail_msg("\"%s\" does not mention \"%s\"", error->message, words);
}
