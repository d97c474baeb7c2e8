// Conversations, as the JSON that docs/chat.md describes. Each change is one transaction, and none
// undoes what another process has added. An unknown id fails with PT_CAUSE_NOT_FOUND.
#pragma once

#include "base/json.h"
#include "store/database.h"

// 0 for a draft, which is stored with its first message. An id is never used twice.
static inline int64_t pt_id_of(const json_t *conversation_or_message) {
    return json_integer_value(json_object_get(conversation_or_message, "id"));
}

static inline bool pt_has_role(const json_t *message, const char *role) {
    return pt_span_is(pt_json_span_at(message, "role"), role);
}

// The caller releases what these give. A draft has the model, system prompt and settings of
// `like`, which may be NULL.
json_t *pt_conversation_draft(const json_t *like, pt_error *error);
json_t *pt_conversation_get(const pt_database *database, int64_t id, pt_error *error);
json_t *pt_conversation_latest(const pt_database *database, pt_error *error);

// The one with the newest message first. Each has a "message_count" in place of its messages, and
// lacks its system prompt and settings.
json_t *pt_conversations_list(const pt_database *database, pt_error *error);

// Those whose title, system prompt or messages hold `text` in any letter case, with an "excerpt".
json_t *pt_conversations_search(const pt_database *database, const char *text, pt_error *error);

// Takes up what others have changed.
bool pt_conversation_refresh(const pt_database *database, json_t *conversation, pt_error *error);

// Sets those of "title", "model", "system" and the members of "settings" that `changes` has.
bool pt_conversation_update(const pt_database *database, json_t *conversation, json_t *changes,
                            pt_error *error);

// Stores `messages` in place of those from the index `kept` on, and gives each its id and time.
bool pt_conversation_add(const pt_database *database, json_t *conversation, size_t kept,
                         json_t *messages, pt_error *error);

// Leaves none of its text in the file.
bool pt_conversation_erase(const pt_database *database, int64_t id, pt_error *error);
