// What every request of a pull shares: what a server's refusal means, and when to ask again.
#pragma once

#include "base/http.h"

enum { PT_STALL_SECONDS = 30 };

// Explains an answer that is no success, in Hugging Face's terms where it uses them. The cause is
// PT_CAUSE_BUSY if asking again may help. Always false.
bool pt_remote_refusal(const pt_http_head *head, bool sent_token, pt_error *error);

// After `failures` in a row, waits for twice as long as the last time. False when it is time to
// give up, which leaves the error as it is, or when the wait is cancelled.
bool pt_remote_wait(unsigned failures, const pt_progress *progress, pt_error *error);
