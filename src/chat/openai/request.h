// A request in OpenAI's JSON, as a pt_request. docs/api.md lists the fields.
#pragma once

#include "chat/request.h"

typedef enum pt_openai_endpoint { PT_OPENAI_CHAT = 1, PT_OPENAI_TEXT = 2 } pt_openai_endpoint;

enum { PT_MAX_CHOICES = 32 };

typedef struct pt_openai_prompt {
    pt_span text;
    pt_tokens tokens;
} pt_openai_prompt;

typedef struct pt_openai_request {
    // What its choices share. Its model is what the client wrote, unchecked, or NULL.
    pt_request request;
    pt_openai_prompt prompts[PT_MAX_CHOICES]; // A conversation counts as one, which is empty.
    size_t prompt_count;
    size_t choices_each;
    pt_openai_endpoint endpoint;
    bool stream;
    bool stream_usage;
    char param[128]; // After a failure, the field at fault, such as "messages[2].role", or empty.
    json_t *body;
    pt_token_bias *biases;
} pt_openai_request;

// Fails with PT_CAUSE_REQUEST for a field that is wrong, unknown, or would change the answer and
// cannot be honoured. Free the request even then.
bool pt_openai_request_read(pt_openai_request *asked, pt_openai_endpoint endpoint, pt_span json,
                            pt_error *error);

// The first prompt's choices come first. Each of a prompt's has the seed after the last one's.
pt_request pt_openai_request_choice(const pt_openai_request *asked, size_t index);

void pt_openai_request_free(pt_openai_request *asked);
