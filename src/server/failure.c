#include "server/failure.h"

pt_failure pt_failure_of(const pt_error *error) {
    static const pt_failure by_cause[] = {
        [PT_CAUSE_SYSTEM] = {.status = 500},
        [PT_CAUSE_REQUEST] = {.status = 400},
        [PT_CAUSE_NOT_FOUND] = {.status = 404, .code = "not_found"},
        [PT_CAUSE_TOO_LONG] = {.status = 400, .code = "context_length_exceeded"},
        [PT_CAUSE_BUSY] = {.status = 429, .code = "queue_full"},
    };
    if (error->cancelled)
        return (pt_failure){503, "stopping", .message = "the server is stopping"};
    pt_failure failure = by_cause[error->cause];
    failure.message = error->message;
    return failure;
}

json_t *pt_failure_json(pt_failure failure) {
    const char *type = failure.status >= 500   ? "server_error"
                       : failure.status == 429 ? "rate_limit_error"
                                               : "invalid_request_error";
    return json_pack("{s{so ss so ss?}}", "error", "message", pt_json_text(failure.message), "type",
                     type, "param", pt_json_text(failure.param), "code", failure.code);
}
