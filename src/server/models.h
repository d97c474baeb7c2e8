// The models that clients may name: the library's, and the one that the server was started with.
// A client never names a path.
#pragma once

#include "server/exchange.h"
#include "store/library/library.h"
#include "store/model.h"

typedef struct pt_served_model {
    char name[NAME_MAX + 1]; // With no folder. Empty for no model.
    pt_path source;          // For the runner.
} pt_served_model;

// `name` is as the command line takes it.
bool pt_served_model_choose(pt_served_model *chosen, const char *name, const pt_progress *progress,
                            pt_error *error);

// A NULL name finds `chosen`, or with none the library's default. False when the exchange has been
// answered with the failure.
bool pt_served_model_find(pt_served_model *model, const pt_served_model *chosen, const char *name,
                          pt_exchange *exchange);

// GET /v1/models and /v1/models/NAME.
void pt_answer_model_list(const pt_served_model *chosen, pt_exchange *exchange);
void pt_answer_model(const pt_served_model *chosen, pt_exchange *exchange);
