#include "store/library/remote.h"

#include <unistd.h>

#include "base/clock.h"

enum { MAX_FAILURES = 6 };

static const double first_wait = 0.25; // Seconds.

bool pt_remote_refusal(const pt_http_head *head, bool sent_token, pt_error *error) {
    const char *code = pt_http_header(head, "X-Error-Code");
    const char *message = pt_http_header(head, "X-Error-Message");
    long status = head->status;
    if (strcmp(code, "GatedRepo") == 0)
        return PT_REFUSE(error, PT_CAUSE_REQUEST,
                         "the repository is gated: accept its terms on its page, %s",
                         sent_token ? "with the account that the token belongs to"
                                    : "then set HF_TOKEN to a token of that account");
    if (strcmp(code, "RevisionNotFound") == 0)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "there is no such branch, tag or commit");
    if (sent_token && strstr(message, "Invalid credentials"))
        return PT_REFUSE(error, PT_CAUSE_REQUEST, "the token (HF_TOKEN) is wrong or has expired");
    // Hugging Face does not tell a stranger whether a repository is private or missing.
    if (status == 401 || strcmp(code, "RepoNotFound") == 0)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "it does not exist, or is private and %s",
                         sent_token ? "the token cannot read it"
                                    : "needs a token (for the hub, HF_TOKEN)");
    if (status == 404)
        return PT_REFUSE(error, PT_CAUSE_NOT_FOUND, "it does not exist (status 404)");
    bool passes = status == 408 || status == 429 || status >= 500;
    return PT_REFUSE(error, passes ? PT_CAUSE_BUSY : PT_CAUSE_SYSTEM,
                     "the server %s with status %ld%s%.200s", passes ? "failed" : "refused", status,
                     *message ? ": " : "", message);
}

bool pt_remote_wait(unsigned failures, const pt_progress *progress, pt_error *error) {
    if (failures >= MAX_FAILURES)
        return false;
    for (double end = pt_now() + first_wait * (1U << failures) / 2; pt_now() < end; usleep(20000))
        if (!pt_progress_report(progress, "waiting to try again", 0, error))
            return false;
    return true;
}
