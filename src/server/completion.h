// POST /v1/chat/completions and /v1/completions.
#pragma once

#include "chat/openai/request.h"
#include "chat/worker.h"
#include "server/models.h"

typedef struct pt_service {
    pt_worker *worker;
    pt_served_model chosen;
    bool no_speculation;
} pt_service;

void pt_answer_completion(const pt_service *service, pt_openai_endpoint endpoint,
                          pt_exchange *exchange);
