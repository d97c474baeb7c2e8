#include "server/failure.h"

#include "base/numbers.h"

pt_failure pt_failure_of(const pt_error *error) {
    static const pt_failure by_cause[] = {
        [PT_CAUSE_SYSTEM] = {.status = 500},
        [PT_CAUSE_REQUEST] = {.status = 400},
        [PT_CAUSE_NOT_FOUND] = {.status = 404, .code = "not_found"},
        [PT_CAUSE_TOO_LONG] = {.status = 400, .code = "context_length_exceeded"},
        [PT_CAUSE_BUSY] = {.status = 429, .code = "queue_full"},
        [PT_CAUSE_UNSUPPORTED] = {.status = 500, .code = "model_unsupported"},
        [PT_CAUSE_DISK_FULL] = {.status = 507, .code = "disk_full"},
        [PT_CAUSE_TOO_BIG] = {.status = 507, .code = "model_too_big"},
    };
    if (error->cancelled)
        return (pt_failure){503, "stopping", .message = "the server is stopping"};
    pt_failure failure = by_cause[error->cause];
    failure.message = error->message;
    return failure;
}

static const char *remedy_for(const char *code) {
    static const char *const remedies[][2] = {
        {"invalid_api_key", "Open the link that 'palmtune serve' printed, or use its key."},
        {"context_length_exceeded", "Shorten the message, or give the model a longer context."},
        {"queue_full", "Wait for the work that is running, or cancel it."},
        {"model_unsupported", "Install llama.cpp, or choose another model."},
        {"disk_full", "Delete a model or free some storage, then try again."},
        {"model_too_big", "Close other apps, or choose a smaller model or quantization."},
    };
    for (size_t i = 0; code && i < PT_COUNT(remedies); i++)
        if (strcmp(code, remedies[i][0]) == 0)
            return remedies[i][1];
    return NULL;
}

json_t *pt_failure_json(pt_failure failure) {
    const char *type = failure.status >= 500   ? "server_error"
                       : failure.status == 429 ? "rate_limit_error"
                                               : "invalid_request_error";
    return json_pack("{s{so ss so ss? ss*}}", "error", "message", pt_json_text(failure.message),
                     "type", type, "param", pt_json_text(failure.param), "code", failure.code,
                     "remedy", remedy_for(failure.code));
}
