// A model that is ready to answer: its engine, its chat format and its saved states.
#pragma once

#include "chat/prompt/window.h"
#include "chat/runner.h"
#include "chat/saved_states.h"

typedef struct pt_loaded_model {
    char *name;
    struct stat file; // As it was when loaded.
    pt_setup setup;
    pt_engine *engine;
    pt_chat_format *format; // NULL until a chat needs it, since a model need not have one.
    pt_saved_states states;
} pt_loaded_model;

pt_loaded_model *pt_loaded_model_open(const pt_model_file *file, const pt_runner_options *options,
                                      const pt_progress *progress, pt_error *error);

// Saves its state first.
void pt_loaded_model_close(pt_loaded_model *model);

// After its engine has failed with `error`: moves it to the CPU, or fails and leaves it to be
// closed.
bool pt_loaded_model_fall_back(pt_loaded_model *model, const pt_runner_options *options,
                               const pt_progress *progress, pt_error *error);

// Whether `path` leads to the file that was loaded, unchanged.
bool pt_loaded_model_is_at(const pt_loaded_model *model, const char *path);

// pt_window_open, with the model's engine and format.
bool pt_loaded_model_view(pt_loaded_model *model, pt_window *window, const pt_chat *chat,
                          bool may_drop, pt_error *error);

// Reads what any prompt will start with that adds a user's message to `chat`.
bool pt_loaded_model_read_ahead(pt_loaded_model *model, const pt_chat *chat,
                                const pt_progress *progress, pt_error *error);

// The tokens of a prompt that adds a short message to `chat`, and the messages that it leaves out.
bool pt_loaded_model_count(pt_loaded_model *model, const pt_chat *chat, size_t *tokens,
                           size_t *dropped, pt_error *error);
