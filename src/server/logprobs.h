// Tokens' log-probabilities, in the two shapes that OpenAI has for them.
#pragma once

#include "chat/openai/request.h"

typedef struct pt_logprobs {
    pt_openai_endpoint endpoint;
    size_t offset;  // In characters, from the start of the prompt.
    json_t *listed; // NULL until a token is added.
} pt_logprobs;

pt_logprobs pt_logprobs_start(pt_openai_endpoint endpoint, pt_span prompt);

// False when memory ran out.
bool pt_logprobs_add(pt_logprobs *logprobs, const pt_written *written);

// The value of a choice's "logprobs": the tokens added since the last call, or NULL.
json_t *pt_logprobs_take(pt_logprobs *logprobs);
