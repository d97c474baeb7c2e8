// The built-in chat's conversations: their settings, their model, and what that model sees of them.
#pragma once

#include "chat/runner.h"
#include "store/conversations.h"
#include "store/library/library.h"

enum { PT_MAX_MESSAGE_BYTES = 4 << 20, PT_MAX_TITLE_BYTES = 400 };

// A message of a text that a user gave, which the caller releases.
json_t *pt_message_create(const char *role, pt_span text, pt_error *error);

// Checks `changes` and applies them, as pt_conversation_update does. An empty title stands for the
// first message's start, and an empty model for the library's default.
bool pt_conversation_change(const pt_database *database, json_t *conversation, json_t *changes,
                            const pt_progress *progress, pt_error *error);

// The same for one of "title", "model" and "system".
bool pt_conversation_change_text(const pt_database *database, json_t *conversation,
                                 const char *field, const char *text, const pt_progress *progress,
                                 pt_error *error);

// For a front end that offers only the library's real models: the one called `name`. An empty name
// finds the default, or the first real one if that is a stand-in.
bool pt_conversation_find_model(pt_library_entry *model, const char *name, pt_error *error);

// Refuses a conversation whose model is a stand-in.
bool pt_conversation_check_model(const json_t *conversation, pt_error *error);

// Its "tools" setting, or else whether its model's own template knows of tools. A model that was
// not trained on them converses worse when it is offered some.
bool pt_conversation_has_tools(const json_t *conversation);

// The request for a reply to its first `count` messages, followed by `newest` unless that is NULL.
// Release it even after a failure. The conversation must outlive it.
bool pt_conversation_request(pt_request *request, const json_t *conversation, size_t count,
                             json_t *newest, pt_error *error);
void pt_conversation_request_release(pt_request *request);

// Has the runner read the conversation while it rests, ready for the next message.
bool pt_conversation_expect(pt_runner *runner, const json_t *conversation, pt_error *error);

// Erases it, and all saved state, since that holds its text too. So does `runner`, which is
// unloaded unless it is NULL.
bool pt_conversation_delete(const pt_database *database, int64_t id, pt_runner *runner,
                            pt_error *error);
